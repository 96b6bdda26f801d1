// Package cofferdam exports Go functions as cofferdam tools.
package cofferdam

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// Tool is a function that a model can call.
//
// Args is a struct. Its `json` tags name the arguments, `omitempty` makes one optional, and its
// `description` tags explain them.
type Tool[Args any] struct {
	Name        string
	Description string
	// ReadOnly says that the tool never changes anything. The host holds it to that.
	ReadOnly bool
	// Verbatim says that the model must see the text exactly, so it is never shortened.
	Verbatim bool
	// Claims names everything that a call will touch.
	Claims func(Args) ([]Claim, error)
	// Call does the work. The model sees the text, or the error.
	Call func(Args) (string, error)
}

// Claim is one thing that a call will touch.
type Claim struct {
	// The case's position in `claim` in wit/types.wit.
	tag  uint32
	path string
}

// Read claims reading one file.
func Read(path string) Claim { return Claim{0, path} }

// Write claims reading, creating, replacing or removing one file.
func Write(path string) Claim { return Claim{1, path} }

// ReadTree claims reading and listing everything at or below a path.
func ReadTree(path string) Claim { return Claim{2, path} }

// WriteTree claims reading and changing everything at or below a path.
func WriteTree(path string) Claim { return Claim{3, path} }

// Exclusive makes the call run alone. It allows nothing by itself.
func Exclusive() Claim { return Claim{tag: 9} }

type registered struct {
	Tool[string]
	args reflect.Type
}

var tools []registered

// Register exports a tool. Call it from an init function.
func Register[Args any](tool Tool[Args]) {
	tools = append(tools, registered{
		Tool[string]{
			Name:        tool.Name,
			Description: tool.Description,
			ReadOnly:    tool.ReadOnly,
			Verbatim:    tool.Verbatim,
			Claims:      fromJSON(tool.Claims),
			Call:        fromJSON(tool.Call),
		},
		reflect.TypeFor[Args](),
	})
}

func fromJSON[Args, Result any](step func(Args) (Result, error)) func(string) (Result, error) {
	return func(text string) (result Result, err error) {
		var args Args
		if err := json.Unmarshal([]byte(text), &args); err != nil {
			return result, fmt.Errorf("bad arguments: %w", err)
		}
		return step(args)
	}
}

func find(name string) (registered, error) {
	for _, tool := range tools {
		if tool.Name == name {
			return tool, nil
		}
	}
	return registered{}, fmt.Errorf("this plugin has no tool `%s`", name)
}

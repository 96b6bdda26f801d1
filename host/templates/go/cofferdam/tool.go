// Tools: a struct of arguments, its claims and a function.

package cofferdam

import (
	"encoding/json"
	"fmt"
	"reflect"

	"local/plugin/cofferdam/hooks"
	"local/plugin/cofferdam/wit"
	exported "local/plugin/wit_bindings/cofferdam_plugin_tool"
	types "local/plugin/wit_bindings/cofferdam_plugin_types"
)

// Tool is a function that a model can call.
//
// Args is a struct. Its `json` tags name the arguments, `omitempty` makes one optional, and its
// `description` tags explain them.
type Tool[Args any] struct {
	Name        string
	Description string
	// ReadOnly says that the tool never changes anything. The host enforces this.
	ReadOnly bool
	// Verbatim says that the model must see the text exactly, so it is never shortened.
	Verbatim bool
	// Claims names everything that a call will touch.
	Claims func(Args) ([]Claim, error)
	// Call does the work. The model sees the text, or the error.
	Call func(Args) (string, error)
}

// Claim is one thing that a call will touch.
type Claim = types.Claim

// Read claims reading one file.
func Read(path string) Claim { return types.MakeClaimRead(valid(path)) }

// Write claims reading, creating, replacing or removing one file.
func Write(path string) Claim { return types.MakeClaimWrite(valid(path)) }

// ReadTree claims reading and listing everything at or below a path.
func ReadTree(path string) Claim { return types.MakeClaimReadTree(valid(path)) }

// WriteTree claims reading and changing everything at or below a path.
func WriteTree(path string) Claim { return types.MakeClaimWriteTree(valid(path)) }

// NetRead claims GET and HEAD requests to `host` or `host:port`.
func NetRead(host string) Claim { return types.MakeClaimNetRead(valid(host)) }

// NetWrite claims any request to `host` or `host:port`.
func NetWrite(host string) Claim { return types.MakeClaimNetWrite(valid(host)) }

// StateRead claims reading the plugin's private store.
func StateRead() Claim { return types.MakeClaimStateRead() }

// StateWrite claims reading and changing the plugin's private store.
func StateWrite() Claim { return types.MakeClaimStateWrite() }

// Command is a shell line with its sandbox options. wit/types.wit documents the fields.
type Command = types.Command

// Run claims running one command.
func Run(command Command) Claim { return types.MakeClaimRun(command) }

// Exclusive makes the call run alone. It allows nothing by itself.
func Exclusive() Claim { return types.MakeClaimExclusive() }

type registered struct {
	Tool[string]
	args reflect.Type
}

var tools []registered

// Register exports a tool. Call it from an init function.
func Register[Args any](tool Tool[Args]) {
	hooks.Describe, hooks.Claims, hooks.Call = describe, claims, call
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

func describe() (specs []exported.Spec) {
	for _, tool := range tools {
		schema, err := json.Marshal(schemaOf(tool.args))
		if err != nil {
			panic(err)
		}
		specs = append(specs, exported.Spec{
			Name: tool.Name, Description: valid(tool.Description), Schema: string(schema), ReadOnly: tool.ReadOnly,
		})
	}
	return specs
}

func claims(name, args string) wit.Result[[]Claim, string] {
	tool, err := find(name)
	if err != nil {
		return pack[[]Claim](nil, err)
	}
	return pack(tool.Claims(args))
}

func call(name, args string) wit.Result[exported.Output, string] {
	tool, err := find(name)
	if err != nil {
		return pack(exported.Output{}, err)
	}
	text, err := tool.Call(args)
	return pack(exported.Output{Body: exported.MakeBodyText(valid(text)), Verbatim: tool.Verbatim}, err)
}

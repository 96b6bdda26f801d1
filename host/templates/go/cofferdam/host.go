// Package cofferdam exports Go functions as cofferdam tools, transformers and distillers.
package cofferdam

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"local/plugin/cofferdam/wit"
	http "local/plugin/wit_bindings/cofferdam_plugin_http"
	log "local/plugin/wit_bindings/cofferdam_plugin_log"
	model "local/plugin/wit_bindings/cofferdam_plugin_model"
	process "local/plugin/wit_bindings/cofferdam_plugin_process"
	settings "local/plugin/wit_bindings/cofferdam_plugin_settings"
	state "local/plugin/wit_bindings/cofferdam_plugin_state"
	_ "local/plugin/wit_bindings/wit_exports" // Exports the kind that plugin.toml names.
)

// Setting returns one of the user's settings for this plugin.
func Setting(key string) (value string, found bool) { return settings.Get(valid(key)).Get() }

// Log writes a line for `plugin test` and `plugin log`, as fmt.Println does.
func Log(format string, values ...any) { log.Write(valid(fmt.Sprintf(format, values...))) }

// Complete asks the user's model, in a tool or a distiller with the `model` grant.
func Complete(instructions, prompt string, maxTokens int) (string, error) {
	return unpack(model.Complete(valid(instructions), valid(prompt), uint32(maxTokens)))
}

// Header is one header of a request or a response.
type Header = http.Header

// Response is a server's whole answer. Its headers' names are in lower case.
type Response = http.Response

// Request sends an HTTP request to a claimed host. It follows no redirect.
func Request(method, url string, headers []Header, body []byte) (Response, error) {
	return unpack(http.Send(method, valid(url), headers, body))
}

// GetState reads the plugin's private store. It needs the StateRead claim.
func GetState(key string) (value []byte, found bool, err error) {
	stored, err := unpack(state.Get(valid(key)))
	value, found = stored.Get()
	return value, found, err
}

// SetState writes to the plugin's private store. It needs the StateWrite claim.
func SetState(key string, value []byte) error {
	_, err := unpack(state.Set(valid(key), value))
	return err
}

// DeleteState removes a key from the plugin's private store. It needs the StateWrite claim.
func DeleteState(key string) error {
	_, err := unpack(state.Delete(valid(key)))
	return err
}

// StateKeys lists the plugin's private store. It needs the StateRead claim.
func StateKeys() ([]string, error) { return unpack(state.Keys()) }

// RunCommand runs a claimed command line, and returns the first 4 MiB of its output. The exit code is -1
// when the command timed out.
func RunCommand(line string) (output string, exitCode int, err error) {
	finished, err := unpack(process.Run(valid(line), wit.None[uint32]()))
	if err != nil {
		return "", 0, err
	}
	defer finished.Output.Drop()
	code, ended := finished.ExitCode.Get()
	if !ended {
		code = -1
	}
	return finished.Output.Head(math.MaxUint32), int(code), nil
}

// A string that is not UTF-8 would stop the plugin.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func unpack[T any](result wit.Result[T, string]) (T, error) {
	if result.Tag() == wit.ResultErr {
		return result.Ok(), errors.New(result.Err())
	}
	return result.Ok(), nil
}

func pack[T any](value T, err error) wit.Result[T, string] {
	if err != nil {
		return wit.Err[T](valid(err.Error()))
	}
	return wit.Ok[T, string](value)
}

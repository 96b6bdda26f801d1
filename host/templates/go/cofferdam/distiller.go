// Distillers: turn a closing chat into a digest.

package cofferdam

import (
	"local/plugin/cofferdam/hooks"
	"local/plugin/cofferdam/wit"
	exported "local/plugin/wit_bindings/cofferdam_plugin_distiller"
	types "local/plugin/wit_bindings/cofferdam_plugin_types"
)

// Message is what one side said. Its Role is User or Assistant.
type Message = types.Message

// The roles of a Message.
const (
	User      = types.RoleUser
	Assistant = types.RoleAssistant
)

// Chat is a chat that is being closed.
type Chat struct {
	Name       string
	Transcript []Message
	// Reason is "user", "idle" or "agent".
	Reason string
	// When Remember is false, only the draft's summary is used.
	Remember bool
}

// Draft is a digest: a title, a summary and a body in Markdown.
type Draft = exported.Draft

// RegisterDistiller exports a distiller. Call it from an init function.
func RegisterDistiller(distill func(Chat) (Draft, error)) {
	hooks.Distill = func(chat *types.Chat) wit.Result[Draft, string] {
		defer chat.Drop()
		draft, err := distill(Chat{chat.Name(), chat.Transcript(), chat.Reason(), chat.Remember()})
		return pack(Draft{Title: valid(draft.Title), Summary: valid(draft.Summary), Body: valid(draft.Body)}, err)
	}
}

// A distiller that lists what was asked in a chat, and how it ended.
package main

import (
	"strings"

	"local/plugin/cofferdam"
)

func init() {
	cofferdam.RegisterDistiller(distill)
}

func distill(chat cofferdam.Chat) (cofferdam.Draft, error) {
	draft := cofferdam.Draft{Title: chat.Name, Summary: "The chat ended without an answer.", Body: "## Requests\n\n"}
	for _, message := range chat.Transcript {
		line, _, _ := strings.Cut(strings.TrimSpace(message.Text), "\n")
		switch {
		case line == "":
		case message.Role == cofferdam.User:
			draft.Body += "- " + line + "\n"
		default:
			draft.Summary = line
		}
	}
	return draft, nil
}

// The host calls the distiller directly, so main never runs.
func main() {}

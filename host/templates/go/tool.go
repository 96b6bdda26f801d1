// A tool that counts the words in a file.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"local/plugin/cofferdam"
)

type args struct {
	Path string `json:"path" description:"The file, relative to the workspace."`
}

func init() {
	cofferdam.Register(cofferdam.Tool[args]{
		Name:        "count_words",
		Description: "Counts the words in a text file.",
		ReadOnly:    true,
		Claims:      claims,
		Call:        countWords,
	})
}

func claims(a args) ([]cofferdam.Claim, error) {
	return []cofferdam.Claim{cofferdam.Read(a.Path)}, nil
}

func countWords(a args) (string, error) {
	text, err := os.ReadFile(a.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s does not exist; check the path", a.Path)
	} else if err != nil {
		return "", err
	}
	return fmt.Sprintf("%s has %d words", a.Path, len(strings.Fields(string(text)))), nil
}

// The host calls the tools directly, so main never runs.
func main() {}

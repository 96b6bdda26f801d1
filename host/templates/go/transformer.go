// A transformer that cuts the DEBUG lines from a log.
package main

import (
	"strings"

	"local/plugin/cofferdam"
)

func init() {
	cofferdam.RegisterTransformer(cofferdam.Transformer{Rank: rank, Plan: plan})
}

func isDebug(line string) bool { return strings.Contains(line, " DEBUG ") }

func rank(sample []string, _ cofferdam.Origin) int {
	debug := 0
	for _, line := range sample {
		if isDebug(line) {
			debug++
		}
	}
	if debug*2 > len(sample) {
		return 250
	}
	return 0
}

func plan(lines []string, _ cofferdam.Origin, _ int) *cofferdam.Plan {
	var plan cofferdam.Plan
	for index, line := range lines {
		if !isDebug(line) {
			plan.Keep(index)
		}
	}
	return &plan
}

// The host calls the transformer directly, so main never runs.
func main() {}

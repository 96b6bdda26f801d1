// Transformers: rank an output, then plan its shorter form.

package cofferdam

import (
	"math"
	"strings"

	"local/plugin/cofferdam/hooks"
	"local/plugin/cofferdam/wit"
	exported "local/plugin/wit_bindings/cofferdam_plugin_transformer"
	types "local/plugin/wit_bindings/cofferdam_plugin_types"
)

// Transformer proposes a shorter form of an output.
type Transformer struct {
	// Rank gets the lines of a sample: 0 declines, the highest rank plans first, and 255 ends the search.
	Rank func(sample []string, origin Origin) int
	// Plan gets every line and a budget in bytes. Nil declines.
	Plan func(lines []string, origin Origin, budget int) *Plan
}

// Origin says where an output came from.
type Origin struct {
	Tool string
	// Command is empty when no command made the output.
	Command     string
	ExitCode    int
	HasExitCode bool
	// CriticalLines has the indexes of the lines that the host marks as critical. It is empty in Rank.
	CriticalLines []int
}

// Plan is the pieces of a shorter text, in order.
type Plan struct{ pieces []exported.Piece }

// Keep keeps the line at this index.
func (p *Plan) Keep(index int) {
	kept := types.LineRange{First: uint32(index + 1), Last: uint32(index + 1)}
	if last := len(p.pieces) - 1; last >= 0 && p.pieces[last].Tag() == exported.PieceKeep {
		if before := p.pieces[last].Keep(); before.Last+1 == kept.First {
			kept.First, p.pieces = before.First, p.pieces[:last]
		}
	}
	p.pieces = append(p.pieces, exported.MakePieceKeep(kept))
}

// Say adds the transformer's own words. This needs the `rewrite` grant.
func (p *Plan) Say(text string) { p.pieces = append(p.pieces, exported.MakePieceSay(valid(text))) }

// RegisterTransformer exports a transformer. Call it from an init function.
func RegisterTransformer(transformer Transformer) {
	hooks.Rank = func(sample string, given *types.Origin) uint8 {
		defer given.Drop()
		return uint8(min(max(transformer.Rank(linesOf(sample), originOf(given)), 0), math.MaxUint8))
	}
	hooks.Plan = func(text string, given *types.Origin, budget uint32) wit.Option[[]exported.Piece] {
		defer given.Drop()
		origin := originOf(given)
		for _, number := range given.CriticalLines() {
			origin.CriticalLines = append(origin.CriticalLines, int(number)-1)
		}
		if plan := transformer.Plan(linesOf(text), origin, int(budget)); plan != nil {
			return wit.Some(plan.pieces)
		}
		return wit.None[[]exported.Piece]()
	}
}

func originOf(given *types.Origin) Origin {
	code, hasCode := given.ExitCode().Get()
	return Origin{Tool: given.Tool(), Command: given.Command().Some(), ExitCode: int(code), HasExitCode: hasCode}
}

func linesOf(text string) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
	}
	return lines
}

// Package hooks joins the generated exports to package cofferdam, which sets these functions.
package hooks

import (
	"local/plugin/cofferdam/wit"
	distiller "local/plugin/wit_bindings/cofferdam_plugin_distiller"
	tool "local/plugin/wit_bindings/cofferdam_plugin_tool"
	transformer "local/plugin/wit_bindings/cofferdam_plugin_transformer"
	types "local/plugin/wit_bindings/cofferdam_plugin_types"
)

var (
	Describe func() []tool.Spec
	Claims   func(name, args string) wit.Result[[]types.Claim, string]
	Call     func(name, args string) wit.Result[tool.Output, string]
	Rank     func(sample string, origin *types.Origin) uint8
	Plan     func(text string, origin *types.Origin, budget uint32) wit.Option[[]transformer.Piece]
	Distill  func(chat *types.Chat) wit.Result[distiller.Draft, string]
)

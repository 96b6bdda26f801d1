// Lists the declarations of a Go file, so that a model can read only the lines it needs.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"strings"

	"local/plugin/cofferdam"
)

type args struct {
	Path     string `json:"path" description:"A Go source file, relative to the workspace."`
	Exported bool   `json:"exported,omitempty" description:"List only exported names."`
}

func init() {
	cofferdam.Register(cofferdam.Tool[args]{
		Name:        "go_outline",
		Description: "Lists the functions, types, constants and variables of a Go file, with their lines.",
		ReadOnly:    true,
		Verbatim:    true,
		Claims: func(a args) ([]cofferdam.Claim, error) {
			return []cofferdam.Claim{cofferdam.Read(a.Path)}, nil
		},
		Call: outline,
	})
}

func outline(a args) (string, error) {
	source, err := os.ReadFile(a.Path)
	if err != nil {
		return "", err
	}
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, a.Path, source, parser.SkipObjectResolution)
	if err != nil {
		return "", err
	}

	// Positions ignore //line comments, which would point into another file.
	at := func(pos token.Pos) token.Position { return files.PositionFor(pos, false) }
	lines := []string{"package " + file.Name.Name}
	add := func(node ast.Node, name *ast.Ident, text string) {
		if name.IsExported() || !a.Exported {
			lines = append(lines, fmt.Sprintf("%d-%d %s", at(node.Pos()).Line, at(node.End()).Line, text))
		}
	}
	for _, declaration := range file.Decls {
		switch declaration := declaration.(type) {
		case *ast.FuncDecl:
			signature := source[at(declaration.Pos()).Offset:at(declaration.Type.End()).Offset]
			add(declaration, declaration.Name, strings.Join(strings.Fields(string(signature)), " "))
		case *ast.GenDecl:
			for _, spec := range declaration.Specs {
				for _, name := range names(spec) {
					add(spec, name, declaration.Tok.String()+" "+name.Name)
				}
			}
		}
	}
	return strings.Join(lines, "\n"), nil
}

func names(spec ast.Spec) []*ast.Ident {
	switch spec := spec.(type) {
	case *ast.TypeSpec:
		return []*ast.Ident{spec.Name}
	case *ast.ValueSpec:
		return spec.Names
	}
	return nil
}

// The host calls the tools directly, so main never runs.
func main() {}

// Makes relative paths reach the workspace.

package cofferdam

import (
	_ "syscall" // Fills the variables below before this package starts.
	_ "unsafe"  // Allows go:linkname.
)

//go:linkname preopens syscall.preopens
var preopens []struct {
	fd   int32
	name string
}

//go:linkname cwd syscall.cwd
var cwd string

// Go finds a path's folder by comparing prefixes after cleaning the path, so it never matches a
// folder that is preopened as ".". Under the name "/" the workspace matches every path.
func init() {
	for i := range preopens {
		if preopens[i].name == "." {
			preopens[i].name, cwd = "/", "/"
		}
	}
}

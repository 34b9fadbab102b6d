// Package version says which release a program is. It imports nothing of Latchkey's.
package version

import (
	"cmp"
	"runtime/debug"
)

// release is set by the linker in a release build.
var release string

// String is the release, or else the version that the Go toolchain recorded.
func String() string {
	info, _ := debug.ReadBuildInfo()
	return cmp.Or(release, info.Main.Version)
}

// Package release knows the version of the running program, which each of its parts reports.
package release

import (
	"runtime/debug"
	"sync/atomic"
)

var stamped atomic.Pointer[string]

// Stamp takes the version that the linker gave to the main package, if it gave one.
func Stamp(version string) {
	if version != "" {
		stamped.Store(&version)
	}
}

// Version is the stamped version, or else the main module's. It is never empty.
func Version() string {
	if version := stamped.Load(); version != nil {
		return *version
	}
	return ofModule
}

var ofModule = moduleVersion()

func moduleVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

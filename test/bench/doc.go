// Package bench measures real Holdfast processes against their targets, and fails if one is missed.
// It needs Linux, for its memory figures. docs/performance.md has the method and the command.
package bench

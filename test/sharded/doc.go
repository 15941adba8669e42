// Package sharded tests Holdfast on a real sharded MongoDB. Its tests need the build tag long.
package sharded

// Package processors tests that a processor's messages take effect once through every kind of fault. Its
// tests need the build tag long.
package processors

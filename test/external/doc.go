// Package external tests Holdfast with other makers' brokers, run on the files in deploy/. Its
// tests need the build tag long.
package external

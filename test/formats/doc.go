// Package formats opens a small file in each stored format, as a release wrote it. Every later
// release has to pass on every folder of testdata. To write this release's samples into a new one:
//
//	go test ./test/formats -write testdata/NAME
package formats

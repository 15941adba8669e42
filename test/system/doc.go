// Package system tests the promise end to end, on real processes that it kills, stops and starves.
// Its tests need the build tag long, and -count=1, since Go's test cache does not see the binary
// that they build. The flag -seed gives other traffic and other moments.
package system

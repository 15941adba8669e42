// Package readers runs the examples of docs/reading.md against MongoDB. Its tests need the build
// tag long, and Node.js with npm.
package readers

// Package readers tests the ways to read messages from outside Go: "holdfast process" with its examples, and
// the user and the indexes of docs/reading.md. Its tests need the build tag long, Node.js with npm, and PostgreSQL.
package readers

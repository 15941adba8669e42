// Package outside uses Holdfast as other people's tests do: from a Go module outside the checkout, and from
// Node.js. Its tests need the build tag long, Docker, and Node.js with npm.
package outside

// Package recipes runs the read rules of docs/recipes.md on payloads in each firmware's shape. With the
// build tag long, it also runs that page's Mosquitto bridge.
package recipes

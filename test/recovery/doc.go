// Package recovery destroys parts of a real installation, and runs the commands of docs/recovery.md on it.
package recovery

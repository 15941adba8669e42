// Package poll watches many TCP sockets from a few goroutines, with Linux's epoll.
//
// A goroutine for each connection costs a stack, and for each packet a wake-up and a read that finds nothing.
// A Socket needs no goroutine while it is idle, and is read only when something has arrived.
package poll

// ErrNoInput is what a watched socket's Read returns where another would wait. It is a temporary
// net.Error, so crypto/tls keeps its state and can be read again.
var ErrNoInput error = noInput{}

type noInput struct{}

func (noInput) Error() string   { return "the socket has no input for now" }
func (noInput) Timeout() bool   { return false }
func (noInput) Temporary() bool { return true }

// Watcher is who reads a socket.
type Watcher interface {
	// OnInput is called by a goroutine that serves other sockets too, so it must not wait for anything.
	OnInput()
}

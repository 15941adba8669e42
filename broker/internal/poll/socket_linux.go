package poll

import (
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// closedFD stands in for the descriptor of a socket that is closed.
const closedFD = -1

// Socket is a TCP connection in an event loop. It is a net.Conn, with two differences: Write never
// waits, and after Watch neither does Read.
type Socket struct {
	loop *loop
	// lastSpan belongs to the loop's crowd.
	lastSpan uint32

	// mu is held during each system call, so that Close cannot free the descriptor's number under one.
	mu sync.Mutex
	fd int
	input
	output
	// changed wakes a Read or a Flush that waits.
	changed sync.Cond

	local, remote net.Addr
}

// handle takes the kernel's events, on the loop's goroutine.
func (s *Socket) handle(events uint32) {
	s.mu.Lock()
	if events&^unix.EPOLLIN != 0 {
		s.sendUnsent()
	}
	if events&^(unix.EPOLLIN|unix.EPOLLOUT) != 0 {
		s.isIrregular = true
	}
	if events&^unix.EPOLLOUT != 0 {
		s.isReadable = true
	}
	s.wakeAndUnlock()
}

// wakeAndUnlock follows each change that a reader or writer may be waiting for.
func (s *Socket) wakeAndUnlock() {
	s.changed.Broadcast()
	watcher := s.unpark()
	s.mu.Unlock()
	if watcher != nil {
		watcher.OnInput()
	}
}

// Close drops what is unsent. If the socket is parked, Close calls its watcher.
func (s *Socket) Close() error {
	s.mu.Lock()
	if s.fd == closedFD {
		s.mu.Unlock()
		return net.ErrClosed
	}
	s.loop.remove(s.fd)
	err := unix.Close(s.fd)
	s.fd = closedFD
	s.deadline.stop()
	s.failOutput(net.ErrClosed)
	s.wakeAndUnlock()
	return os.NewSyscallError("close", err)
}

// SetDeadline is SetReadDeadline.
func (s *Socket) SetDeadline(at time.Time) error { return s.SetReadDeadline(at) }

// SetWriteDeadline has no effect, since Write never waits. Flush takes a time of its own.
func (s *Socket) SetWriteDeadline(time.Time) error { return nil }

// LocalAddr implements net.Conn.
func (s *Socket) LocalAddr() net.Addr { return s.local }

// RemoteAddr implements net.Conn.
func (s *Socket) RemoteAddr() net.Addr { return s.remote }

// describe words a failure as the package net does.
func (s *Socket) describe(operation string, err error) error {
	return &net.OpError{Op: operation, Net: "tcp", Source: s.local, Addr: s.remote, Err: err}
}

package poll

import (
	"io"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// input is the reading side of a socket.
type input struct {
	// isReadable says that the kernel may have something. Without it, a read would find nothing.
	isReadable bool
	// isIrregular follows an error, urgent data or the peer's end. A short read then no longer shows that nothing is left.
	isIrregular bool
	// hasRead says that a watched socket has had its one read from the kernel since the last call of Park.
	hasRead  bool
	isParked bool
	watcher  Watcher
	deadline deadline
}

// Watch makes Read return ErrNoInput in place of waiting, and nil undoes that. The reader then calls Park.
func (s *Socket) Watch(watcher Watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watcher, s.hasRead = watcher, false
}

// Park follows ErrNoInput. If it returns true, the watcher is called once when Read has more to say, which
// may be before Park has returned. Otherwise, the caller reads on.
//
// Between two calls, Read asks the kernel only once. So a watcher that stops at ErrNoInput does little work, however fast its client sends.
func (s *Socket) Park() (isParked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasRead = false
	s.isParked = !s.hasNews()
	return s.isParked
}

func (s *Socket) hasNews() bool { return s.isReadable || s.deadline.hasPassed || s.fd == closedFD }

// unpark returns the watcher if it is now due.
func (s *Socket) unpark() Watcher {
	if !s.isParked || !s.hasNews() {
		return nil
	}
	s.isParked = false
	return s.watcher
}

// Read implements net.Conn.
func (s *Socket) Read(buffer []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		switch {
		case s.fd == closedFD:
			return 0, s.describe("read", net.ErrClosed)
		case s.deadline.hasPassed:
			return 0, s.describe("read", os.ErrDeadlineExceeded)
		case len(buffer) == 0:
			return 0, nil
		case s.watcher != nil && (s.hasRead || !s.isReadable):
			return 0, ErrNoInput
		case !s.isReadable:
			s.changed.Wait()
		default:
			if n, err := s.receive(buffer); n > 0 || err != nil {
				return n, err
			}
		}
	}
}

// receive returns neither bytes nor an error if the kernel has nothing.
func (s *Socket) receive(buffer []byte) (int, error) {
	s.hasRead = true
	n, errno := receive(s.fd, buffer)
	switch {
	case errno == unix.EINTR:
		return 0, nil
	case errno == unix.EAGAIN:
		s.isReadable = false
		return 0, nil
	case errno != 0:
		return 0, s.describe("read", os.NewSyscallError("read", errno))
	case n == 0:
		return 0, io.EOF
	}
	// A short read has emptied the kernel's buffer, and whatever comes next brings an event: see epoll(7).
	s.isReadable = n == len(buffer) || s.isIrregular
	return n, nil
}

// SetReadDeadline costs next to nothing if it puts the deadline off, as a keep-alive does with each packet.
func (s *Socket) SetReadDeadline(at time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fd == closedFD {
		return net.ErrClosed
	}
	if needsTimer := s.deadline.set(at); needsTimer {
		s.deadline.startTimer(s.checkDeadline)
	}
	return nil
}

func (s *Socket) checkDeadline() {
	s.mu.Lock()
	s.deadline.check()
	s.wakeAndUnlock()
}

package poll

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// MaxUnsent bounds what a socket keeps beyond the kernel's buffer. A writer stays below it by calling Flush.
// It is for answers that no writer paces, such as those of TLS to a client that changes its keys and never reads.
const MaxUnsent = 128 << 10

var errNotReading = errors.New("the client does not read what is sent to it")

// output is the writing side of a socket.
type output struct {
	// unsent is what the kernel has had no room for. The loop sends it.
	unsent []byte
	// failure ends all writing.
	failure error
}

// Write keeps what the kernel does not take at once, and fails beyond MaxUnsent. TLS could not repeat a write
// that has failed, and its reader would wait behind one that blocks.
func (s *Socket) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	rest := data
	if len(s.unsent) == 0 {
		rest = s.send(data)
	}
	if len(s.unsent)+len(rest) > MaxUnsent {
		s.failOutput(errNotReading)
	}
	if s.failure != nil {
		return 0, s.failure
	}
	s.unsent = append(s.unsent, rest...)
	return len(data), nil
}

// send returns what the kernel has not taken. It goes on until the kernel refuses, since only that is sure to bring an event.
func (s *Socket) send(data []byte) (rest []byte) {
	for len(data) > 0 && s.failure == nil {
		switch n, errno := send(s.fd, data); errno {
		case 0:
			data = data[n:]
		case unix.EINTR:
		case unix.EAGAIN:
			return data
		default:
			s.failOutput(os.NewSyscallError("write", errno))
		}
	}
	return nil
}

func (s *Socket) sendUnsent() { s.unsent = s.send(s.unsent) }

func (s *Socket) failOutput(cause error) {
	if s.failure == nil {
		s.failure, s.unsent = s.describe("write", cause), nil
		s.changed.Broadcast()
	}
}

// HasUnsent reports whether the kernel's buffer is full.
func (s *Socket) HasUnsent() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.unsent) > 0
}

// Flush waits until the kernel has taken all that was written. If that takes longer than patience, all writing fails.
func (s *Socket) Flush(patience time.Duration) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unsent) > 0 {
		defer time.AfterFunc(patience, s.giveUp).Stop()
	}
	for len(s.unsent) > 0 {
		s.changed.Wait()
	}
	return s.failure
}

func (s *Socket) giveUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failOutput(os.ErrDeadlineExceeded)
}

// CloseWrite tells the peer that nothing more will come. It follows Flush.
func (s *Socket) CloseWrite() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.failure != nil {
		return s.failure
	}
	return os.NewSyscallError("shutdown", unix.Shutdown(s.fd, unix.SHUT_WR))
}

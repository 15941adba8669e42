package poll

import (
	"errors"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Group is a number of event loops, which share the sockets.
type Group struct {
	loops   []*loop
	adopted atomic.Uint64
	running sync.WaitGroup
}

// Start starts so many loops.
func Start(loops int) (*Group, error) {
	g := &Group{}
	for range loops {
		l, err := newLoop()
		if err != nil {
			g.Stop()
			return nil, err
		}
		g.loops = append(g.loops, l)
		g.running.Go(l.run)
	}
	return g, nil
}

// Stop ends the loops. Their sockets must be closed before.
func (g *Group) Stop() {
	for _, l := range g.loops {
		l.stop()
	}
	g.running.Wait()
}

// Adopt takes a connection over from Go's own poller, and closes conn. After an error, conn is as it was.
func (g *Group) Adopt(conn *net.TCPConn) (*Socket, error) {
	fd, err := duplicate(conn)
	if err != nil {
		return nil, err
	}
	l := g.loops[g.adopted.Add(1)%uint64(len(g.loops))]
	s := &Socket{loop: l, fd: fd, local: conn.LocalAddr(), remote: conn.RemoteAddr()}
	s.changed.L = &s.mu
	if err := l.add(fd, s); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	_ = conn.Close() // the connection lives on in its duplicate
	return s, nil
}

func duplicate(conn *net.TCPConn) (fd int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	failed := raw.Control(func(original uintptr) { fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, errors.Join(failed, err)
}

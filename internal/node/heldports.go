package node

import (
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// heldPorts keeps one broker's ports bound while that broker stops and starts. A free port that was
// let go could be given to any other socket meanwhile. It is not safe for concurrent use.
type heldPorts struct {
	// byName has the listeners' ports, and the admin API's under the empty name.
	byName   map[string]*net.TCPListener
	refusers []*portLease
	refusing sync.WaitGroup
}

// listen binds a port at the first call for its name. The lease before must have ended its Accept.
func (h *heldPorts) listen(name, address string) (net.Listener, error) {
	if h.byName[name] == nil {
		port, err := net.Listen("tcp", address)
		if err != nil {
			return nil, err
		}
		h.byName[name] = port.(*net.TCPListener)
	}
	return lease(h.byName[name]), nil
}

// refuse closes each connection at once until stopRefusing, so that no client waits for a stopped broker.
func (h *heldPorts) refuse() {
	for _, port := range h.byName {
		refuser := lease(port)
		h.refusers = append(h.refusers, refuser)
		h.refusing.Go(refuser.refuseAll)
	}
}

func (h *heldPorts) stopRefusing() {
	for _, refuser := range h.refusers {
		_ = refuser.Close() // it has no error of its own
	}
	h.refusing.Wait()
	h.refusers = nil
}

func (h *heldPorts) close() {
	h.stopRefusing()
	for _, port := range h.byName {
		_ = port.Close()
	}
}

// portLease is a listener whose Close ends its Accept, and leaves the port bound.
type portLease struct {
	*net.TCPListener
	closed atomic.Bool
}

func lease(port *net.TCPListener) *portLease {
	_ = port.SetDeadline(time.Time{}) // it fails only on a closed port, which Accept reports
	return &portLease{TCPListener: port}
}

// Accept implements net.Listener.
func (l *portLease) Accept() (net.Conn, error) {
	if l.closed.Load() {
		return nil, net.ErrClosed
	}
	socket, err := l.TCPListener.Accept()
	if err != nil && l.closed.Load() {
		return nil, net.ErrClosed
	}
	return socket, err
}

// Close implements net.Listener. A second call leaves the port alone, since it may have another lease by then.
func (l *portLease) Close() error {
	if l.closed.Swap(true) {
		return nil
	}
	return l.SetDeadline(time.Unix(0, 1))
}

func (l *portLease) refuseAll() {
	for {
		socket, err := l.Accept()
		if err != nil {
			return
		}
		_ = socket.Close()
	}
}

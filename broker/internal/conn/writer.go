package conn

import (
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
)

const (
	// A client has writeTimeout to take each writeChunk bytes.
	writeTimeout = 30 * time.Second
	writeChunk   = 64 << 10
	// linger is how long a closing connection has to take the last packets and close its own side.
	linger = 2 * time.Second
	// replyBytes is room beyond the deliveries, for a client that asks and does not read the answers.
	replyBytes      = 2 << 20
	pooledBytes     = 2 << 20
	smallWriteBytes = 16 << 10
)

// There are two pools because buffers only grow. In a single pool, each would in time pass through a
// busy connection and stay large.
var smallWrites, largeWrites = sync.Pool{New: newWriteBuffer}, sync.Pool{New: newWriteBuffer}

func newWriteBuffer() any { return new([]byte) }

func writeBuffers(size int) *sync.Pool {
	if size > smallWriteBytes {
		return &largeWrites
	}
	return &smallWrites
}

func recycleWriteBuffer(buffer *[]byte) {
	if cap(*buffer) <= pooledBytes {
		*buffer = (*buffer)[:0]
		writeBuffers(cap(*buffer)).Put(buffer)
	}
}

// writer is a connection's hub.Link. It has a goroutine only while there is something to write.
type writer struct {
	server  *Server
	socket  net.Conn
	stream  net.Conn
	sender  *events.Sender // nil until the client has signed in
	backlog atomic.Int64
	done    chan struct{}

	mu      sync.Mutex
	allowed int64
	pending *[]byte
	writing bool
	wake    bool
	closing *time.Timer
}

func newWriter(s *Server, socket, stream net.Conn) *writer {
	return &writer{server: s, socket: socket, stream: stream, done: make(chan struct{})}
}

func (w *writer) Backlog() int { return int(w.backlog.Load()) }

// bound is the backlog at which the connection ends. It never falls, so a reload that lowers the limits ends no connection.
func (w *writer) bound() int64 {
	limits := &w.server.Settings().Limits
	w.allowed = max(w.allowed, int64(limits.ClientBuffer+replyBytes+2*limits.MaxPacketSize))
	return w.allowed
}

func (w *writer) Send(reply hub.Reply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closing != nil {
		return
	}
	if w.backlog.Load() > w.bound() {
		reply = hub.Reply{Close: true}
	}
	if len(reply.Data) > 0 {
		if w.pending == nil {
			w.pending = writeBuffers(len(reply.Data)).Get().(*[]byte)
		}
		*w.pending = append(*w.pending, reply.Data...)
		w.backlog.Add(int64(len(reply.Data)))
	}
	w.wake = w.wake || reply.Wake
	if reply.Close {
		w.closing = time.AfterFunc(linger, func() { _ = w.socket.Close() })
	}
	if !w.writing {
		w.writing = true
		w.server.goroutines.Go(w.drain)
	}
}

func (w *writer) drain() {
	for {
		w.mu.Lock()
		data, wake, closing := w.pending, w.wake, w.closing != nil
		w.pending = nil
		if data == nil {
			w.writing, w.wake = false, false
		}
		w.mu.Unlock()
		switch {
		case data != nil:
			w.write(data)
			continue
		case closing:
			if stream, ok := w.stream.(interface{ CloseWrite() error }); ok {
				_ = stream.CloseWrite()
			}
			close(w.done)
		case wake:
			w.sender.Post(func(h *hub.Hub) { h.Writable(w.sender.Conn()) })
		}
		return
	}
}

func (w *writer) write(buffer *[]byte) {
	for data := *buffer; len(data) > 0; {
		_ = w.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
		n, err := w.stream.Write(data[:min(len(data), writeChunk)])
		data = data[n:]
		if err != nil {
			w.Send(hub.Reply{Close: true}) // the reader may still have packets that came before
			break
		}
	}
	_ = w.socket.SetWriteDeadline(time.Time{}) // the reader writes too: a pong, or new TLS keys
	w.backlog.Add(-int64(len(*buffer)))
	recycleWriteBuffer(buffer)
}

// wait returns once a closing reply has been written.
func (w *writer) wait() {
	<-w.done
	w.closing.Stop()
}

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
	pooledBytes     = 3 << 20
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

// halfCloser is a stream that can end its writing and go on reading.
type halfCloser interface{ CloseWrite() error }

// writer is a connection's hub.Link. It has a goroutine only while there is something to write that may have to wait.
type writer struct {
	server  *Server
	socket  net.Conn
	polled  polledSocket // nil without an event loop
	stream  net.Conn
	sender  *events.Sender // nil until the client has signed in
	backlog atomic.Int64
	// closed is done once a closing reply has been written.
	closed sync.WaitGroup

	mu      sync.Mutex
	allowed int64
	pending *[]byte
	// neverWaits is set if the stream's Write never blocks.
	neverWaits bool
	writing    bool
	wake       bool
	closing    *time.Timer
}

// writeAtOnce lets Send write small replies itself.
func (w *writer) writeAtOnce() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.neverWaits = true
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
	if w.mayWriteAtOnce(reply) {
		if _, err := w.stream.Write(reply.Data); err == nil {
			return
		}
		reply = hub.Reply{Close: true}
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

// mayWriteAtOnce spares most replies a goroutine. The socket may keep one of them, which the backlog leaves out.
func (w *writer) mayWriteAtOnce(reply hub.Reply) bool {
	isPlain := len(reply.Data) <= smallWriteBytes && !reply.Wake && !reply.Close
	return isPlain && w.neverWaits && !w.writing && !w.polled.HasUnsent()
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
			w.closeStream()
			w.closed.Done()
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
		if err != nil || w.flush() != nil {
			w.Send(hub.Reply{Close: true}) // the reader may still have packets that came before
			break
		}
	}
	_ = w.socket.SetWriteDeadline(time.Time{}) // the reader writes too: a pong, or new TLS keys
	w.backlog.Add(-int64(len(*buffer)))
	recycleWriteBuffer(buffer)
}

// flush waits for the client where Write has not.
func (w *writer) flush() error {
	if w.polled == nil {
		return nil
	}
	return w.polled.Flush(writeTimeout)
}

// closeStream ignores errors, since the socket is closed after linger in any case.
func (w *writer) closeStream() {
	_ = w.flush()
	if stream, ok := w.stream.(halfCloser); ok {
		_ = stream.CloseWrite()
	}
	_ = w.flush()
}

// wait returns once a closing reply has been written.
func (w *writer) wait() {
	w.closed.Wait()
	w.closing.Stop()
}

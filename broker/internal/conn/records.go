package conn

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"

	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
)

// smallRecordBytes is the least that a TLS stack can ask for (RFC 6066, 4), and so what every one takes.
const smallRecordBytes = 512

// recordStream is a TLS connection that sends small records until it is allowed large ones. A client
// has to hold a whole record to decrypt it, and many devices have no room for the 16 KiB that TLS allows.
type recordStream struct {
	*tls.Conn
	// limited and socket are beneath Conn, in that order.
	limited admission.LimitedConn
	socket  batchingSocket
	// askedForSmall is set if the client's hello has a limit, which crypto/tls ignores.
	askedForSmall bool
	sendsLarge    atomic.Bool
}

// allowLarge lifts the limit, unless the client has asked for one.
func (s *recordStream) allowLarge() { s.sendsLarge.Store(!s.askedForSmall) }

// Write is for one goroutine at a time. However many records it makes, they share one write to the socket.
func (s *recordStream) Write(data []byte) (int, error) {
	if len(data) <= smallRecordBytes || s.sendsLarge.Load() {
		return s.Conn.Write(data)
	}
	s.socket.beginBatch(len(data))
	var err error
	for rest := data; len(rest) > 0 && err == nil; {
		var n int
		n, err = s.Conn.Write(rest[:min(len(rest), smallRecordBytes)])
		rest = rest[n:]
	}
	if failed := s.socket.endBatch(); failed != nil {
		return 0, failed
	}
	if err != nil {
		return 0, err
	}
	return len(data), nil
}

// batchingSocket lies beneath TLS, and can join its writes. The reading goroutine writes too, as when it
// answers an update of the keys. Such a record joins the batch, since records have to keep their order.
type batchingSocket struct {
	net.Conn

	mu    sync.Mutex
	batch *[]byte // nil outside a batch
	// err ends all writing, since TLS has counted the records of a batch that failed as sent.
	err error
}

func (s *batchingSocket) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil:
		return 0, s.err
	case s.batch == nil:
		return s.Conn.Write(data)
	}
	*s.batch = append(*s.batch, data...)
	return len(data), nil
}

func (s *batchingSocket) beginBatch(size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batch = writeBuffers(size).Get().(*[]byte)
}

func (s *batchingSocket) endBatch() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		_, s.err = s.Conn.Write(*s.batch)
	}
	recycleWriteBuffer(s.batch)
	s.batch = nil
	return s.err
}

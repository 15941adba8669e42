package conn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/conduct"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// A client has its listener's connect_timeout for each bodyChunk bytes.
const bodyChunk = 64 << 10

// httpBody reads one request's payload within the bounds of size, time and memory.
type httpBody struct {
	session *httpSession
	// limit is that of the whole packet.
	limit    int
	patience time.Duration
	// isCharged says that the hub counts a buffer of this request's.
	isCharged bool
}

// read sets the message's payload, unless it refuses that.
func (b *httpBody) read(r *http.Request, m *wire.Message) *wire.Error {
	room := b.limit - conduct.PacketSize(m, wire.V5)
	if room < 0 || r.ContentLength > int64(room) {
		return b.tooLarge()
	}
	if r.ContentLength >= 0 {
		room = int(r.ContentLength)
	}
	payload, err := b.readUpTo(r.Body, room+1)
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return &wire.Error{Reason: wire.KeepAliveTimeout, Detail: fmt.Sprintf(
			"the body came too slowly; each 64 KiB have %s, which is the listener's connect_timeout", b.patience)}
	case err != nil:
		return &wire.Error{Reason: wire.MalformedPacket, Detail: "the body broke off, or its chunks are malformed"}
	}
	m.Payload = payload
	if conduct.PacketSize(m, wire.V5) > b.limit {
		m.Payload = nil
		return b.tooLarge()
	}
	return nil
}

func (b *httpBody) tooLarge() *wire.Error {
	return &wire.Error{Reason: wire.PacketTooLarge, Detail: fmt.Sprintf(
		"with its topic and properties, the message is over the %d bytes of limits.max_packet_size; split it, or pack it with gzip", b.limit)}
}

// readUpTo grows its buffer only by what has really arrived, so a false length costs nothing.
func (b *httpBody) readUpTo(body io.Reader, most int) (data []byte, err error) {
	s := b.session
	defer context.AfterFunc(s.ended, func() { _ = s.socket.SetReadDeadline(time.Now()) })()
	for timedUpTo := 0; len(data) < most && err == nil; {
		if len(data) >= timedUpTo {
			timedUpTo = len(data) + bodyChunk
			_ = s.socket.SetReadDeadline(time.Now().Add(b.patience))
		}
		if s.ended.Err() != nil {
			return nil, os.ErrDeadlineExceeded
		}
		if len(data) == cap(data) {
			size := min(max(2*len(data), idleReadBytes), most)
			data = append(make([]byte, 0, size), data...)
			b.charge(size)
		}
		var n int
		n, err = body.Read(data[len(data):cap(data)])
		data = data[:len(data)+n]
	}
	if errors.Is(err, io.EOF) {
		return data, nil
	}
	return data, err
}

func (b *httpBody) charge(size int) {
	if size >= chargedReadBytes {
		b.isCharged = true
		b.noteInput(size)
	}
}

// refund follows the request's answer.
func (b *httpBody) refund() {
	if b.isCharged {
		b.noteInput(0)
	}
}

func (b *httpBody) noteInput(size int) {
	sender := b.session.login.sender
	sender.Post(func(h *hub.Hub) { h.NoteInput(sender.Conn(), size) })
}

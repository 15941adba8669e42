package conn

import (
	"net"
	"sync"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	// A buffer starts small, for the many connections that are idle, and grows with the traffic.
	idleReadBytes = 1 << 10
	busyReadBytes = 32 << 10
	// chargedReadBytes is the size from which a buffer counts against the memory budget.
	chargedReadBytes = 8 << 10

	packetsPerBatch = 256
)

// idleBuffers are lent to a connection from its first byte until it is parked.
var idleBuffers = sync.Pool{New: func() any { return new([idleReadBytes]byte) }}

// reader turns a stream into batches of packets.
type reader struct {
	stream  net.Conn
	decoder wire.Decoder
	sender  *events.Sender // nil until the client has signed in
	// recordsRefusals reports whether the client's role does so now. It too is nil until then.
	recordsRefusals func() bool
	// heard starts the keep-alive anew. It is set with recordsRefusals.
	heard func()

	// buffer[start:end] has been read, and not yet decoded.
	buffer     []byte
	start, end int
	// skimmed is a packet whose payload is being passed over.
	skimmed *skimmedPacket
	// charged is the size of the buffer as far as the hub knows.
	charged int
	// aliasBytes is the length of each alias's topic.
	aliasBytes map[uint16]int
	// idSurcharge is what the client ID adds to the weight of each publish.
	idSurcharge int
}

// next waits for at least one whole packet, and returns all that have come. A violation ends the
// stream, after any packets that are returned with it. After poll.ErrNoInput, the next call goes on where this one stopped.
func (r *reader) next() (batch *events.Batch, violation *wire.Error, err error) {
	if r.skimmed != nil {
		return r.finishSkim()
	}
	var packet wire.Packet
	for batch == nil || len(batch.Packets) < packetsPerBatch {
		unread := r.buffer[r.start:r.end]
		size, violation := r.decoder.Decode(unread, &packet)
		switch {
		case violation != nil && batch != nil && r.maySkim(violation):
			return batch, nil, nil // these must not wait for a skim
		case violation != nil && r.maySkim(violation):
			return r.skim(violation)
		case violation != nil:
			return batch, violation, nil
		case size <= len(unread):
			r.weigh(&packet, size)
			if batch == nil {
				batch = events.NewBatch(nil)
			}
			batch.Add(&packet)
			r.start += size
			// What follows these may be read only once the client has signed in.
			if packet.Type == wire.TypeConnect || packet.Type == wire.TypeAuth {
				return batch, nil, nil
			}
		case batch != nil:
			return batch, nil, nil
		default:
			if err := r.fill(); err != nil {
				return nil, nil, err
			}
		}
	}
	return batch, nil, nil
}

// weigh counts what a packet makes the broker store, which can be far more than it takes on the wire.
func (r *reader) weigh(packet *wire.Packet, size int) {
	topic := len(packet.Message.Topic)
	packet.Weight = size
	switch {
	case packet.Type == wire.TypeConnect:
		r.idSurcharge = wire.IDSurcharge(packet.Connect.ClientID)
	case packet.Type != wire.TypePublish:
	case topic == 0:
		packet.Weight += r.idSurcharge + r.aliasBytes[packet.Alias]
	default:
		packet.Weight += r.idSurcharge
		if packet.Alias != 0 && packet.Alias <= hub.MaxAliases {
			if r.aliasBytes == nil {
				r.aliasBytes = map[uint16]int{}
			}
			r.aliasBytes[packet.Alias] = topic
		}
	}
}

// fill reads more. The buffer grows only by what has really arrived, so a false length costs nothing.
func (r *reader) fill() error {
	unread := r.buffer[r.start:r.end]
	size := max(len(r.buffer), idleReadBytes)
	switch {
	case len(unread) == size, r.end == size && size < busyReadBytes:
		size *= 2
	case len(unread) == 0 && size > busyReadBytes:
		size = busyReadBytes
	}
	if r.buffer == nil {
		r.buffer = idleBuffers.Get().(*[idleReadBytes]byte)[:]
	} else if size != len(r.buffer) {
		r.buffer = make([]byte, size)
	}
	r.charge()
	r.start, r.end = 0, copy(r.buffer, unread)
	n, err := r.stream.Read(r.buffer[r.end:])
	r.end += n
	if n > 0 {
		return nil // an error comes again with the next read
	}
	return err
}

// releaseBuffer gives an empty buffer back, unless the connection's traffic has made it grow.
func (r *reader) releaseBuffer() {
	if len(r.buffer) == idleReadBytes && r.start == r.end {
		idleBuffers.Put((*[idleReadBytes]byte)(r.buffer))
		r.buffer, r.start, r.end = nil, 0, 0
	}
}

// charge tells the hub of a large buffer. It cannot wait for the next packet, which may never be finished.
func (r *reader) charge() {
	size := len(r.buffer)
	if r.sender == nil || size < chargedReadBytes || size == r.charged {
		return
	}
	r.charged = size
	r.sender.Post(func(h *hub.Hub) { h.NoteInput(r.sender.Conn(), size) })
}

// Package copies tells a message's first delivery from its copies, in bounded memory.
package copies

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

// Key is the same for the copies of one message.
type Key [16]byte

// KeyOf hashes a message's tenant, ID, topic and content. The ID alone is not enough, because
// a counter that is used as an ID repeats between devices and boots.
func KeyOf(topic string, message envelope.Message, payload []byte) (key Key) {
	head := message.ID.AppendKey(message.Tenant.AppendKey(nil))
	head = append(binary.AppendUvarint(head, uint64(len(topic))), topic...)
	if message.Body != nil {
		payload = message.Body
	}
	hash := sha256.New()
	hash.Write(head)
	hash.Write(payload)
	return Key(hash.Sum(nil))
}

// WithText adds an ID that is neither a UUID nor a number, as a command's may be.
func (k Key) WithText(id string) Key {
	sum := sha256.Sum256(append(k[:], id...))
	return Key(sum[:])
}

// Arrival is how a message came.
type Arrival struct {
	// Log and Offset count only if the message is a channel's Record. A journal that has gone back in time
	// uses an offset again, but under another Log.
	Log, Offset uint64
	Broker      uint16
	PacketID    uint16
	Record      bool
	// Redelivery is the packet's DUP flag.
	Redelivery bool
	// First is the broker's word that no one has asked for this record again.
	First bool
}

// Window remembers the latest messages. It is for one goroutine at a time.
//
// A message that it remembers is a copy, with one exception: a broker that sends the very same record
// anew is replaying it. The window sees that from the arrivals alone, so it also recognises the replay
// after an operator's seek, of which the client is not told.
type Window struct {
	size int
	// arrivals has, for each message, the first arrival from each broker since it was last handled.
	arrivals map[Key][]Arrival
	ring     []Key
	oldest   int
}

// New returns a window of at least one message. It takes memory only as it fills.
func New(size int) *Window { return &Window{size: size, arrivals: map[Key][]Arrival{}} }

// Drops reports whether this is a copy of a message that was handled.
func (w *Window) Drops(key Key, a Arrival) bool {
	earlier, known := w.arrivals[key]
	if !known {
		return false
	}
	index := slices.IndexFunc(earlier, func(e Arrival) bool { return e.Broker == a.Broker })
	if index < 0 {
		w.arrivals[key] = append(earlier, a)
		return true
	}
	first := earlier[index]
	sameRecord := a.Record && first.Record && a.Log == first.Log && a.Offset == first.Offset
	return !sameRecord || a.First || a.Redelivery && a.PacketID == first.PacketID
}

// Handled remembers a message, and forgets the oldest if the window is full.
func (w *Window) Handled(key Key, a Arrival) {
	switch _, known := w.arrivals[key]; {
	case known:
	case len(w.ring) < w.size:
		w.ring = append(w.ring, key)
	default:
		delete(w.arrivals, w.ring[w.oldest])
		w.ring[w.oldest] = key
		w.oldest = (w.oldest + 1) % w.size
	}
	w.arrivals[key] = []Arrival{a}
}

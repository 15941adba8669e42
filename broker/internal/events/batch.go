package events

import (
	"sync"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// Batch is packets that one connection has read together. Batches are pooled, and the last holder recycles one.
type Batch struct {
	Packets []wire.Packet
	// Handled counts the packets that the hub has had. A costly batch takes several turns.
	Handled int
	// OverRate, if set, is why its publishes are refused.
	OverRate string

	// Packets are in first while there is only one, and in many after that.
	first [1]wire.Packet
	many  *[]wire.Packet
}

// Lists have a pool of their own. In a single pool, each of a fleet's thousands of batches would in time serve a busy connection, and stay large.
var (
	batches     = sync.Pool{New: func() any { return new(Batch) }}
	packetLists = sync.Pool{New: func() any { return new([]wire.Packet) }}
)

// NewBatch returns a batch with copies of the packets.
func NewBatch(packets []wire.Packet) *Batch {
	b := batches.Get().(*Batch)
	b.Packets = b.first[:0]
	for i := range packets {
		b.Add(&packets[i])
	}
	return b
}

// Add appends a copy of the packet.
func (b *Batch) Add(packet *wire.Packet) {
	if b.many == nil && len(b.Packets) == len(b.first) {
		b.many = packetLists.Get().(*[]wire.Packet)
		b.Packets = append(*b.many, b.Packets...)
	}
	b.Packets = append(b.Packets, *packet)
}

// Unhandled returns the packets that the hub has not had yet.
func (b *Batch) Unhandled() []wire.Packet { return b.Packets[b.Handled:] }

// Recycle ends the use of the batch.
func (b *Batch) Recycle() {
	if b.many != nil {
		clear(b.Packets)
		*b.many = b.Packets[:0]
		packetLists.Put(b.many)
	}
	*b = Batch{}
	batches.Put(b)
}

package storetest

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Route is the route of every Batch.
const Route = "telemetry"

// ID returns the nth of a rising series of UUIDs.
func ID(n int) string { return fmt.Sprintf("019a0000-0000-7000-8000-%012x", n) }

// Raw returns the nth of a series of conforming messages of tenant 1, with 200 bytes of CBOR.
func Raw(n int) store.Raw {
	payload := binary.BigEndian.AppendUint64([]byte("\xa2\x61c\x1b"), 1790000000_000000000+uint64(n))
	payload = fmt.Appendf(payload, "\x61x\x78\xb8%0184d", n)
	return store.Raw{
		Topic: "1/pump/telemetry/flow", Payload: payload,
		Properties: []store.Property{{Name: "i", Value: ID(n)}, {Name: "v", Value: "65536"}, {Name: "t", Value: "1"}},
	}
}

// Raws returns the messages of that series from first up to end.
func Raws(first, end int) (all []store.Raw) {
	for n := first; n < end; n++ {
		all = append(all, Raw(n))
	}
	return all
}

// Batch returns a new batch from broker a.
func Batch(messages ...store.Raw) store.Batch {
	return store.Batch{ID: store.NewBatchID(), Route: Route, Broker: "a", ReceivedAt: time.Now().UTC().Truncate(time.Millisecond), Messages: messages}
}

// Message returns the document of Raw(n), with no more than the store needs.
func Message(n int) store.Message {
	raw := Raw(n)
	return Keyed(store.Message{Tenant: "1", ID: ID(n), Topic: raw.Topic, Payload: raw.Payload, ReceivedAt: time.Unix(1790000000, 0).UTC()})
}

// Messages returns the documents of that series from first up to end.
func Messages(first, end int) (all []store.Message) {
	for n := first; n < end; n++ {
		all = append(all, Message(n))
	}
	return all
}

// Keyed returns the message with its key.
func Keyed(m store.Message) store.Message {
	m.Key = store.KeyOf(&m, store.Position{})
	return m
}

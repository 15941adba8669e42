package group

import (
	"bytes"
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// maxChunkBytes keeps a chunk well within a document. A larger message is a chunk by itself.
	maxChunkBytes = 1 << 20
	// leastWeight makes a bound on the queue's weight a bound on the number of its chunks too.
	leastWeight = 4 << 10
)

// ChunkID sorts the chunks of a queue in the order of reading.
type ChunkID string

func chunkID(term, sequence int64) ChunkID { return ChunkID(fmt.Sprintf("%012x%012x", term, sequence)) }

// Chunk is some messages of one partition, in order.
type Chunk struct {
	ID        ChunkID
	Partition int
	// Since is when the first message began to wait for the group.
	Since time.Time
	Data  []byte
}

// Weight is what the chunk counts against the bounds of the queue and of an instance's memory.
func (c *Chunk) Weight() int { return max(len(c.Data), leastWeight) }

// queuedMessage is a stored format: the data of a chunk is a sequence of them. It has no body, which
// follows from the payload.
type queuedMessage struct {
	Key             []byte      `cbor:"1,keyasint"`
	Tenant          string      `cbor:"2,keyasint,omitempty"`
	ID              string      `cbor:"3,keyasint,omitempty"`
	Topic           string      `cbor:"4,keyasint"`
	Payload         []byte      `cbor:"5,keyasint"`
	CreatedNanos    *int64      `cbor:"6,keyasint,omitempty"`
	ReceivedMillis  int64       `cbor:"7,keyasint"`
	StoredMillis    int64       `cbor:"8,keyasint"`
	Version         string      `cbor:"9,keyasint,omitempty"`
	Encoding        string      `cbor:"10,keyasint,omitempty"`
	ContentType     string      `cbor:"11,keyasint,omitempty"`
	Client          string      `cbor:"12,keyasint,omitempty"`
	Properties      [][2]string `cbor:"13,keyasint,omitempty"`
	ResponseTopic   string      `cbor:"14,keyasint,omitempty"`
	CorrelationData []byte      `cbor:"15,keyasint,omitempty"`
	PayloadFormat   byte        `cbor:"16,keyasint,omitempty"`
	Broker          string      `cbor:"17,keyasint,omitempty"`
	Log             string      `cbor:"18,keyasint,omitempty"`
	Offset          uint64      `cbor:"19,keyasint,omitempty"`
	Fault           string      `cbor:"20,keyasint,omitempty"`
}

// chunkDecoder reads back whatever a document had, so no message can make its chunk unreadable.
var chunkDecoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: store.MaxDocumentBytes}.DecMode()

func encodeMessage(to *bytes.Buffer, m *Stored) {
	queued := queuedMessage{
		Key: []byte(m.Key), Tenant: m.Tenant, ID: m.ID, Topic: m.Topic, Payload: m.Payload,
		ReceivedMillis: m.ReceivedAt.UnixMilli(), StoredMillis: m.StoredAt.UnixMilli(),
		Version: m.Version, Encoding: m.Encoding, ContentType: m.ContentType, Client: m.Client,
		ResponseTopic: m.ResponseTopic, CorrelationData: m.CorrelationData, PayloadFormat: m.PayloadFormat,
		Broker: m.Source.Broker, Log: m.Source.Log, Offset: m.Source.Offset, Fault: m.Fault,
	}
	if m.HasCreated {
		queued.CreatedNanos = &m.CreatedNanos
	}
	for _, property := range m.Properties {
		queued.Properties = append(queued.Properties, [2]string{property.Name, property.Value})
	}
	_ = cbor.MarshalToBuffer(&queued, to) // text, bytes and integers always can be
}

func decodeMessages(data []byte, visit func(Stored)) error {
	var queued queuedMessage
	for len(data) > 0 {
		queued = queuedMessage{}
		rest, err := chunkDecoder.UnmarshalFirst(data, &queued)
		if err != nil {
			return store.Permanent(fmt.Errorf(`a message in the group's state is not as Holdfast wrote it; restore that database, or run "holdfast processors reset": %w`, err))
		}
		visit(queued.stored())
		data = rest
	}
	return nil
}

func (q *queuedMessage) stored() Stored {
	m := store.Message{
		Key: store.Key(q.Key), Tenant: q.Tenant, ID: q.ID, Topic: q.Topic, Payload: q.Payload,
		ReceivedAt: time.UnixMilli(q.ReceivedMillis).UTC(), StoredAt: time.UnixMilli(q.StoredMillis).UTC(),
		Version: q.Version, Encoding: q.Encoding, ContentType: q.ContentType, Client: q.Client,
		ResponseTopic: q.ResponseTopic, CorrelationData: q.CorrelationData, PayloadFormat: q.PayloadFormat,
		Source: store.Source{Broker: q.Broker, Log: q.Log, Offset: q.Offset},
	}
	if q.CreatedNanos != nil {
		m.CreatedNanos, m.HasCreated = *q.CreatedNanos, true
	}
	for _, pair := range q.Properties {
		m.Properties = append(m.Properties, store.Property{Name: pair[0], Value: pair[1]})
	}
	return Stored{m, q.Fault}
}

// pack sorts messages into chunks, which have no IDs yet. A restored message is old, but has waited only
// since the reader came by, which was at through.
func pack(messages []Stored, through time.Time) (chunks []Chunk) {
	var byPartition [partitionCount][]*Stored
	for i := range messages {
		partition := deviceOf(&messages[i].Message).partition()
		byPartition[partition] = append(byPartition[partition], &messages[i])
	}
	var data bytes.Buffer
	for partition, rest := range byPartition {
		for len(rest) > 0 {
			since := later(rest[0].StoredAt, through)
			rest = rest[fillChunk(&data, rest):]
			chunks = append(chunks, Chunk{Partition: partition, Since: since, Data: bytes.Clone(data.Bytes())})
		}
	}
	return chunks
}

// fillChunk encodes as many of the messages as fit, and one at least.
func fillChunk(data *bytes.Buffer, messages []*Stored) int {
	data.Reset()
	for count, m := range messages {
		before := data.Len()
		encodeMessage(data, m)
		if count > 0 && data.Len() > maxChunkBytes {
			data.Truncate(before)
			return count
		}
	}
	return len(messages)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

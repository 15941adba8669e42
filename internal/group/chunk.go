package group

import (
	"bytes"
	"fmt"
	"time"
)

const (
	// maxChunkBytes keeps a chunk well within a document. A larger message is a chunk by itself.
	maxChunkBytes = 1 << 20
	// leastWeight makes a bound on the queue's weight a bound on the number of its chunks too.
	leastWeight = 4 << 10
)

// ChunkID sorts the chunks of a queue in the order of reading.
type ChunkID string

func chunkID(term, sequence int64) ChunkID { return ChunkID(fmt.Sprintf("%012x%014x", term, sequence)) }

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

// pack sorts messages into chunks, which have no IDs yet. A restored message is old, but has waited only
// since the reader came by, which was at through.
func pack(messages []marked, through time.Time) (chunks []Chunk) {
	var byPartition [partitionCount][]marked
	for _, m := range messages {
		partition := deviceOf(&m.Message).partition()
		byPartition[partition] = append(byPartition[partition], m)
	}
	var data []byte
	for partition, rest := range byPartition {
		for len(rest) > 0 {
			since := later(rest[0].StoredAt, through)
			data, rest = fillChunk(data[:0], rest)
			chunks = append(chunks, Chunk{Partition: partition, Since: since, Data: bytes.Clone(data)})
		}
	}
	return chunks
}

// fillChunk appends as many of the messages as fit, and one at least. It returns the others.
func fillChunk(data []byte, messages []marked) (_ []byte, rest []marked) {
	for i, m := range messages {
		before := len(data)
		data = appendMessage(data, m)
		if i > 0 && len(data) > maxChunkBytes {
			return data[:before], messages[i:]
		}
	}
	return data, nil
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

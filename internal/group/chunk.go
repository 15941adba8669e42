package group

import (
	"bytes"
	"fmt"
	"slices"
	"time"
)

const (
	// maxChunkBytes keeps a chunk well within a document. A larger message is a chunk by itself.
	maxChunkBytes  = 1 << 20
	maxJoinedBytes = 32 << 10
	// leastWeight makes a bound on the queue's weight a bound on the number of its chunks too.
	leastWeight = 4 << 10
)

// ChunkID sorts the chunks of a queue in the order of reading.
type ChunkID string

func chunkID(term, sequence int64) ChunkID { return ChunkID(fmt.Sprintf("%012x%014x", term, sequence)) }

// Chunk is some messages, with those of each partition in order.
type Chunk struct {
	ID ChunkID
	// Partitions are those whose messages in it are not done.
	Partitions PartitionSet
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
			chunks = append(chunks, Chunk{Partitions: 1 << partition, Since: since, Data: bytes.Clone(data)})
		}
	}
	return chunks
}

// joinSmall joins the small chunks of each member. At a low rate, every message would otherwise be a document to
// insert and to delete. Large ones stay apart, because a message that waits keeps its whole chunk in memory.
func joinSmall(chunks []Chunk, members []member) (joined []Chunk) {
	open := map[int]int{}
	for _, c := range chunks {
		owner := slices.IndexFunc(members, func(m member) bool { return m.Partitions&c.Partitions != 0 })
		at, isOpen := open[owner]
		if !isOpen || len(joined[at].Data)+len(c.Data) > maxJoinedBytes {
			open[owner], joined = len(joined), append(joined, c)
			continue
		}
		joined[at].Partitions |= c.Partitions
		joined[at].Since, joined[at].Data = earlier(joined[at].Since, c.Since), append(joined[at].Data, c.Data...)
	}
	return joined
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

package mongo

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/group"
)

// chunksAtOnce is two for each partition.
const chunksAtOnce = 128

// groupQueueStore implements group.Queue.
type groupQueueStore struct{ db groupDatabase }

type chunkDocument struct {
	// ID is the queue's scope and the chunk's ID.
	ID         string    `bson:"_id"`
	Partitions int64     `bson:"partitions"`
	Since      time.Time `bson:"since"`
	Weight     int       `bson:"weight"`
	Data       []byte    `bson:"data"`
}

// inQueue selects a queue's chunks by their _id, which is hex. The queue is short, and an index of the partitions
// would cost each chunk more than it saves.
func inQueue(queue group.Scope, conditions ...bson.E) bson.D {
	return doc("_id", slices.Concat(doc("$gte", queue), doc("$lt", queue+"g"), conditions))
}

func chunkKeys(queue group.Scope, ids []group.ChunkID) []string {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = string(queue) + string(id)
	}
	return keys
}

func (q groupQueueStore) Append(ctx context.Context, queue group.Scope, chunks []group.Chunk) error {
	documents := make([]chunkDocument, len(chunks))
	for i, c := range chunks {
		documents[i] = chunkDocument{string(queue) + string(c.ID), int64(c.Partitions), c.Since, c.Weight(), c.Data}
	}
	return q.db.call(ctx, func(ctx context.Context) error {
		_, err := q.db.Collection(groupQueue).InsertMany(ctx, documents)
		return err
	})
}

// Oldest need not wait for a majority. A chunk that a failover takes back holds messages that are stored all the same.
func (q groupQueueStore) Oldest(ctx context.Context, queue group.Scope, partitions group.PartitionSet, except []group.ChunkID) (chunks []group.Chunk, err error) {
	filter := append(inQueue(queue, doc("$nin", chunkKeys(queue, except))...), doc("partitions", doc("$bitsAnySet", partitions.List()))...)
	err = q.db.call(ctx, func(ctx context.Context) error {
		cursor, err := q.db.Collection(groupQueue, quick()).Find(ctx, filter, options.Find().SetSort(doc("_id", 1)).SetLimit(chunksAtOnce).SetBatchSize(chunksAtOnce))
		documents, err := firstBatch[chunkDocument](ctx, cursor, err)
		for _, d := range documents {
			chunks = append(chunks, group.Chunk{ID: group.ChunkID(strings.TrimPrefix(d.ID, string(queue))), Partitions: group.PartitionSet(d.Partitions), Since: d.Since, Data: d.Data})
		}
		return err
	})
	return chunks, err
}

func (q groupQueueStore) Delete(ctx context.Context, queue group.Scope, chunks []group.ChunkID) error {
	return q.db.call(ctx, func(ctx context.Context) error {
		_, err := q.db.Collection(groupQueue, quick()).DeleteMany(ctx, doc("_id", doc("$in", chunkKeys(queue, chunks))))
		return err
	})
}

func (q groupQueueStore) Shed(ctx context.Context, queue group.Scope, chunks []group.ChunkID, done group.PartitionSet) error {
	collection, chosen := q.db.Collection(groupQueue, quick()), doc("_id", doc("$in", chunkKeys(queue, chunks)))
	return q.db.call(ctx, func(ctx context.Context) error {
		// The update leaves one partition at least, so a chunk always has an owner who will delete it.
		hasOthers := append(chosen, doc("partitions", doc("$bitsAnySet", (^done).List()))...)
		if _, err := collection.UpdateMany(ctx, hasOthers, doc("$bit", doc("partitions", doc("and", int64(^done))))); err != nil {
			return err
		}
		_, err := collection.DeleteMany(ctx, append(slices.Clone(chosen), doc("partitions", doc("$bitsAllClear", (^done).List()))...))
		return err
	})
}

func (q groupQueueStore) Measure(ctx context.Context, queue group.Scope) (size group.QueueSize, err error) {
	sums := bson.D{{Key: "_id", Value: nil}, {Key: "weight", Value: doc("$sum", "$weight")}, {Key: "since", Value: doc("$min", "$since")}}
	err = q.db.call(ctx, func(ctx context.Context) error {
		rows, err := aggregate[chunkDocument](ctx, q.db.Collection(groupQueue, quick()), mongo.Pipeline{doc("$match", inQueue(queue)), doc("$group", sums)})
		for _, row := range rows {
			size = group.QueueSize{Weight: row.Weight, Since: row.Since}
		}
		return err
	})
	return size, err
}

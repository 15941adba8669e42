package mongo

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/holdfast-mqtt/holdfast/internal/group"
)

// groupMarkStore implements group.Marks. An entry in an index is the main cost of a mark, so only its ID has one:
//
//	holdfast:marks     {_id: scope ID, digest}
//	holdfast:arrivals  {_id: scope bucket, arrivals: [...], ids: [scope ID, ...]}
//
// Buckets sort by time, so they also say which marks are old.
type groupMarkStore struct {
	db      groupDatabase
	name    string
	session groupSession
}

func binaryList(prefix group.Scope, marks []group.Mark, field func(*group.Mark) string) bson.RawValue {
	list, dst := bsoncore.AppendArrayStart(make([]byte, 0, 64*len(marks)))
	for i := range marks {
		value := field(&marks[i])
		var length int32
		length, dst = startItem(dst, bsoncore.TypeBinary, i)
		dst = bsoncore.UpdateLength(dst, length, int32(len(prefix)+len(value)))
		dst = append(append(append(dst, bson.TypeBinaryGeneric), prefix...), value...)
	}
	return bson.RawValue{Type: bson.TypeArray, Value: end(dst, list)}
}

func idOf(m *group.Mark) string      { return m.ID }
func arrivalOf(m *group.Mark) string { return m.Arrival }
func bucketOf(m *group.Mark) string  { return m.Bucket }

func byBucket(marks []group.Mark) map[string][]group.Mark {
	buckets := map[string][]group.Mark{}
	for _, mark := range marks {
		buckets[mark.Bucket] = append(buckets[mark.Bucket], mark)
	}
	return buckets
}

// add fails with a duplicate key if an ID or an arrival is taken. It builds its own commands, since the driver
// would take longer to encode the marks than the server to store them.
func (m *groupMarkStore) add(ctx context.Context, scope group.Scope, marks []group.Mark) error {
	if len(marks) == 0 {
		return nil
	}
	list, dst := bsoncore.AppendArrayStart(make([]byte, 0, 96*len(marks)))
	for i, mark := range marks {
		var document int32
		document, dst = startItem(dst, bsoncore.TypeEmbeddedDocument, i)
		dst = appendBinary(dst, "_id", string(scope)+mark.ID)
		dst = end(bsoncore.AppendInt32Element(dst, "digest", int32(mark.Digest)), document)
	}
	documents := bson.RawValue{Type: bson.TypeArray, Value: end(dst, list)}
	if err := m.db.RunCommand(ctx, append(doc("insert", groupMarks), doc("documents", documents)...)).Err(); err != nil {
		return err
	}
	var updates []bson.D
	for bucket, marks := range byBucket(marks) {
		arrivals := binaryList("", marks, arrivalOf)
		// If the bucket has one of the arrivals, the upsert inserts, and finds the _id taken.
		lacking := append(doc("_id", []byte(string(scope)+bucket)), doc("arrivals", doc("$nin", arrivals))...)
		added := append(doc("arrivals", doc("$each", arrivals)), doc("ids", doc("$each", binaryList(scope, marks, idOf)))...)
		updates = append(updates, bson.D{{Key: "q", Value: lacking}, {Key: "u", Value: doc("$push", added)}, {Key: "upsert", Value: true}})
	}
	return m.db.RunCommand(ctx, append(doc("update", groupArrivals), doc("updates", updates)...)).Err()
}

type markDocument struct {
	ID     []byte `bson:"_id"`
	Digest int32  `bson:"digest"`
}

type bucketDocument struct {
	ID       []byte   `bson:"_id"`
	Arrivals [][]byte `bson:"arrivals"`
	IDs      [][]byte `bson:"ids"`
}

// FindMarks looks by arrival only for the messages whose IDs do not settle the matter.
func (m *groupMarkStore) FindMarks(ctx context.Context, scope group.Scope, marks []group.Mark) (found []group.Mark, err error) {
	digests := map[string]uint32{}
	err = findIDs(ctx, m.db, groupMarks, binaryList(scope, marks, idOf), bson.D{}, func(d markDocument) {
		mark := group.Mark{ID: strings.TrimPrefix(string(d.ID), string(scope)), Digest: uint32(d.Digest)}
		digests[mark.ID], found = mark.Digest, append(found, mark)
	})
	others := slices.DeleteFunc(slices.Clone(marks), func(mark group.Mark) bool {
		digest, isTaken := digests[mark.ID]
		return isTaken && digest == mark.Digest
	})
	if err != nil || len(others) == 0 {
		return found, err
	}
	wanted := doc("arrivals", doc("$setIntersection", bson.A{"$arrivals", doc("$literal", binaryList("", others, arrivalOf))}))
	err = findIDs(ctx, m.db, groupArrivals, binaryList(scope, others, bucketOf), wanted, func(d bucketDocument) {
		for _, arrival := range d.Arrivals {
			found = append(found, group.Mark{Arrival: string(arrival)})
		}
	})
	return found, err
}

func findIDs[T markDocument | bucketDocument](ctx context.Context, db groupDatabase, collection string, ids bson.RawValue, fields bson.D, visit func(T)) error {
	return db.call(ctx, func(ctx context.Context) error {
		cursor, err := db.Collection(collection).Find(ctx, doc("_id", doc("$in", ids)), options.Find().SetProjection(fields).SetBatchSize(maxCommandDocuments))
		documents, err := all[T](ctx, cursor, err)
		for _, document := range documents {
			visit(document)
		}
		return err
	})
}

func (m *groupMarkStore) PruneMarks(ctx context.Context, scope group.Scope, before time.Time) (int, error) {
	return m.deleteBuckets(ctx, scope, group.FirstBucket(before))
}

// deleteBuckets deletes the marks first, so that an interruption leaves none that no bucket names.
func (m *groupMarkStore) deleteBuckets(ctx context.Context, scope group.Scope, before string) (deleted int, err error) {
	const step = 32
	first := string(scope) + strings.Repeat("\x00", group.BucketSize)
	old := doc("_id", append(doc("$gte", []byte(first)), doc("$lt", []byte(string(scope)+before))...))
	err = m.db.call(ctx, func(ctx context.Context) error {
		cursor, err := m.db.Collection(groupArrivals).Find(ctx, old, options.Find().SetProjection(doc("ids", 1)).SetLimit(step))
		buckets, err := firstBatch[bucketDocument](ctx, cursor, err)
		var keys, ids [][]byte
		for _, bucket := range buckets {
			keys, ids = append(keys, bucket.ID), append(ids, bucket.IDs...)
		}
		if err == nil {
			err = m.db.deleteIDs(ctx, groupMarks, ids)
		}
		if err == nil {
			deleted, err = len(keys), m.db.deleteIDs(ctx, groupArrivals, keys)
		}
		return err
	})
	return deleted, err
}

func (db groupDatabase) deleteIDs(ctx context.Context, collection string, ids [][]byte) error {
	for ids := range slices.Chunk(ids, maxCommandDocuments) {
		if _, err := db.Collection(collection).DeleteMany(ctx, doc("_id", doc("$in", ids))); err != nil {
			return err
		}
	}
	return nil
}

func (m *groupMarkStore) Discard(ctx context.Context, scope group.Scope) (deleted int, err error) {
	deleted, err = m.db.deleteSome(ctx, groupQueue, doc("queue", scope))
	if deleted == 0 && err == nil {
		deleted, err = m.db.deleteSome(ctx, groupSetAside, doc("scope", scope))
	}
	if deleted == 0 && err == nil {
		deleted, err = m.deleteBuckets(ctx, scope, strings.Repeat("\xff", group.BucketSize))
	}
	return deleted, err
}

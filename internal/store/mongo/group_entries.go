package mongo

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const entriesAtOnce = 100

// groupEntryStore implements group.SetAside.
type groupEntryStore struct{ db groupDatabase }

type entryDocument struct {
	// ID is the scope and the mark.
	ID []byte `bson:"_id"`
	// Group is for people who look at the collection.
	Group     string             `bson:"group"`
	Scope     group.Scope        `bson:"scope"`
	Partition int                `bson:"partition"`
	Due       bool               `bson:"due"`
	Doubtful  bool               `bson:"doubtful"`
	Note      store.SetAsideNote `bson:",inline"`
	Subject   entrySubject       `bson:"subject"`
	Data      []byte             `bson:"data"`
}

// entrySubject has in full what the note may have cut short.
type entrySubject struct {
	Tenant  string    `bson:"tenant"`
	Client  string    `bson:"client"`
	Topic   string    `bson:"topic"`
	Arrived time.Time `bson:"receivedAt"`
}

func (e groupEntryStore) collection() *mongo.Collection { return e.db.Collection(groupSetAside) }

func (e groupEntryStore) put(ctx context.Context, scope group.Scope, name string, entries []group.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	updates := make([]mongo.WriteModel, len(entries))
	for i, entry := range entries {
		document := entryDocument{scoped(scope, entry.Mark), name, scope, entry.Partition, false, entry.IsDoubtful, entry.Note, entrySubject(entry.Subject), entry.Data}
		stamped := doc("$mergeObjects", bson.A{doc("$literal", document), doc("at", "$$NOW")})
		updates[i] = mongo.NewUpdateOneModel().SetFilter(doc("_id", document.ID)).SetUpdate(mongo.Pipeline{doc("$replaceWith", stamped)}).SetUpsert(true)
	}
	_, err := e.collection().BulkWrite(ctx, updates)
	return err
}

func (e groupEntryStore) deleteDue(ctx context.Context, scope group.Scope, ids []group.Mark) error {
	if len(ids) == 0 {
		return nil
	}
	keys := make([][]byte, len(ids))
	for i, id := range ids {
		keys[i] = scoped(scope, id)
	}
	result, err := e.collection().DeleteMany(ctx, append(doc("_id", doc("$in", keys)), doc("due", true)...))
	if err == nil && int(result.DeletedCount) < len(ids) {
		return group.ErrMarked
	}
	return err
}

func (e groupEntryStore) Due(ctx context.Context, scope group.Scope, partitions []int) (entries []group.Entry, err error) {
	filter := bson.D{{Key: "scope", Value: scope}, {Key: "due", Value: true}, {Key: "partition", Value: doc("$in", partitions)}}
	err = e.db.call(ctx, func(ctx context.Context) error {
		cursor, err := e.collection().Find(ctx, filter, options.Find().SetSort(doc("at", 1)).SetLimit(entriesAtOnce))
		documents, err := firstBatch[entryDocument](ctx, cursor, err)
		for _, d := range documents {
			entries = append(entries, group.Entry{Partition: d.Partition, Note: d.Note, Data: d.Data})
		}
		return err
	})
	return entries, err
}

func requested(scope group.Scope, request store.GroupRequest) bson.D {
	filter := append(doc("scope", scope), doc("at", doc("$lte", request.At))...)
	if request.Key != "" {
		filter = append(filter, doc("key", request.Key)...)
	}
	return filter
}

func (e groupEntryStore) MakeDue(ctx context.Context, scope group.Scope, request store.GroupRequest) (int, error) {
	filter := append(requested(scope, request), doc("due", false)...)
	if request.Key == "" {
		filter = append(filter, doc("doubtful", false)...)
	}
	return e.db.changeSome(ctx, groupSetAside, filter, options.Find(), func(ctx context.Context, chosen bson.D) error {
		_, err := e.collection().UpdateMany(ctx, chosen, doc("$set", doc("due", true)))
		return err
	})
}

func (e groupEntryStore) Dismiss(ctx context.Context, scope group.Scope, request store.GroupRequest) (int, error) {
	return e.db.deleteSome(ctx, groupSetAside, requested(scope, request), options.Find())
}

func (e groupEntryStore) Summary(ctx context.Context, scope group.Scope) (count int64, latest []store.SetAsideNote, err error) {
	newest := options.Find().SetSort(doc("at", -1)).SetLimit(store.MaxReportedSetAside).SetProjection(append(doc("data", 0), doc("subject", 0)...))
	err = e.db.call(ctx, func(ctx context.Context) error {
		cursor, err := e.collection().Find(ctx, doc("scope", scope), newest)
		latest, err = all[store.SetAsideNote](ctx, cursor, err)
		count = int64(len(latest))
		if count == store.MaxReportedSetAside {
			count, err = e.collection().CountDocuments(ctx, doc("scope", scope))
		}
		return err
	})
	return count, latest, err
}

func (e groupEntryStore) DeletePurged(ctx context.Context, scope group.Scope, purges purge.Set) error {
	var keys [][]byte
	err := e.db.call(ctx, func(ctx context.Context) error {
		return find(ctx, e.collection(), doc("scope", scope), options.Find().SetProjection(doc("subject", 1)), func(document bson.Raw) error {
			var entry entryDocument
			err := bson.Unmarshal(document, &entry)
			if err == nil && purges.Covers(purge.Subject(entry.Subject)) {
				keys = append(keys, entry.ID)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	return e.db.call(ctx, func(ctx context.Context) error { return e.db.deleteIDs(ctx, groupSetAside, keys, nil) })
}

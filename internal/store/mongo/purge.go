package mongo

import (
	"cmp"
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// listRecord is a document in meta that holds a list as JSON.
type listRecord struct {
	Revision string `bson:"revision"`
	List     string `bson:"list"`
}

// LoadPurges implements store.PurgeBackend.
func (b backend) LoadPurges(ctx context.Context, known string) (revision, list string, err error) {
	return b.loadList(ctx, "purges", known)
}

func (b backend) loadList(ctx context.Context, id, known string) (revision, list string, err error) {
	var r listRecord
	err = b.conn.read(ctx, func(ctx context.Context, db *database) (err error) {
		r, err = findList(ctx, db.meta, id, known)
		return err
	})
	return r.Revision, r.List, err
}

// findList leaves out the list if the revision is the known one.
func findList(ctx context.Context, meta *mongo.Collection, id, known string) (r listRecord, err error) {
	unlessKnown := doc("$cond", bson.A{doc("$eq", bson.A{"$revision", doc("$literal", known)}), "", "$list"})
	fields := options.FindOne().SetProjection(append(doc("revision", 1), doc("list", unlessKnown)...))
	err = orNone(meta.FindOne(ctx, doc("_id", id), fields).Decode(&r))
	return r, err
}

// SavePurges implements store.PurgeBackend.
func (b backend) SavePurges(ctx context.Context, old, revision, list string) (saved bool, err error) {
	return saveRevision(ctx, b.conn, "purges", old, listRecord{revision, list}, len(list))
}

// Subjects implements store.Purger.
func (s *Store) Subjects(ctx context.Context, place store.Place, tenant string, visit func(store.Key, purge.Subject) error) error {
	filters := []bson.D{{}}
	place = cmp.Or(place, failedPlace)
	if place != failedPlace && place != store.Dismissed() {
		filters = nil
		for _, span := range store.TenantSpans(tenant) {
			filters = append(filters, doc("_id", append(doc("$gte", []byte(span.First)), doc("$lte", []byte(span.Last))...)))
		}
	}
	fields := bson.D{{Key: "tenant", Value: 1}, {Key: "client", Value: 1}, {Key: "topic", Value: 1}, {Key: "receivedAt", Value: 1}}
	subjects := options.Find().SetProjection(fields).SetBatchSize(maxCommandDocuments)
	for _, filter := range filters {
		err := s.conn.scan(ctx, func(ctx context.Context, db *database) error {
			err := db.eachSoon(ctx, db.at(place), filter, subjects, func(document bson.Raw) error {
				if err := visit(keyOf(document), subjectOf(document)); err != nil {
					return visitError{err}
				}
				return nil
			})
			return forbidden(place, unlessHidden(place, err))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func subjectOf(document bson.Raw) (subject purge.Subject) {
	subject.Tenant, _ = document.Lookup("tenant").StringValueOK()
	subject.Client, _ = document.Lookup("client").StringValueOK()
	subject.Topic, _ = document.Lookup("topic").StringValueOK()
	millis, _ := document.Lookup("receivedAt").DateTimeOK()
	subject.Arrived = time.UnixMilli(millis)
	return subject
}

// Remove implements store.Purger.
func (s *Store) Remove(ctx context.Context, place store.Place, keys []store.Key) (int, error) {
	return s.conn.remove(ctx, cmp.Or(place, failedPlace), keys)
}

// DropBatch implements store.Purger.
func (s *Store) DropBatch(ctx context.Context, id store.BatchID) (dropped bool, err error) {
	free := doc("$or", bson.A{doc("leased", false), doc("$expr", doc("$lte", bson.A{"$dueAt", "$$NOW"}))})
	err = s.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
		result, err := db.Collection(db.inbox.Name()).DeleteOne(ctx, append(doc("_id", id[:]), free...))
		dropped = err == nil && result.DeletedCount > 0
		return err
	})
	return dropped, err
}

package mongo

import (
	"context"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/group"
)

// groupRecordStore implements group.Records.
type groupRecordStore struct {
	db   groupDatabase
	name string
}

type recordDocument struct {
	Revision string `bson:"revision"`
	Text     string `bson:"record"`
}

// LoadRecord asks for the time by itself, since a record that is not there cannot bring it along.
func (r groupRecordStore) LoadRecord(ctx context.Context) (_ group.SavedRecord, _ time.Time, err error) {
	var saved recordDocument
	var hello struct {
		Now time.Time `bson:"localTime"`
	}
	err = r.db.call(ctx, func(ctx context.Context) error {
		if err := orNone(r.db.Collection(groupRecords).FindOne(ctx, doc("_id", r.name)).Decode(&saved)); err != nil {
			return err
		}
		return r.db.RunCommand(ctx, doc("hello", 1)).Decode(&hello)
	})
	return group.SavedRecord(saved), hello.Now.UTC(), err
}

func (r groupRecordStore) SaveRecord(ctx context.Context, old string, next group.SavedRecord) (saved bool, err error) {
	err = r.db.call(ctx, func(ctx context.Context) error {
		// A record that has been deleted meanwhile must stay so: its marks have gone with it.
		ifNew := options.Replace().SetUpsert(old == "")
		result, err := r.db.Collection(groupRecords).ReplaceOne(ctx, append(doc("_id", r.name), doc("revision", old)...), recordDocument(next), ifNew)
		if hasCode(err, codeDuplicateKey) {
			return nil
		}
		saved = err == nil && result.MatchedCount+result.UpsertedCount > 0
		return err
	})
	return saved, err
}

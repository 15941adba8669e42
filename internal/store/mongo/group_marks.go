package mongo

import (
	"context"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/holdfast-mqtt/holdfast/internal/group"
)

// groupMarkStore implements group.Marks. A mark's _id and arrival both begin with its scope.
type groupMarkStore struct {
	db      groupDatabase
	name    string
	session groupSession
}

func markDocument(scope group.Scope, mark group.Mark) bson.Raw {
	start, dst := bsoncore.AppendDocumentStart(make([]byte, 0, 160))
	dst = appendBinary(dst, "_id", string(scope)+mark.ID)
	dst = appendBinary(dst, "arrival", string(scope)+mark.Arrival)
	return end(bsoncore.AppendInt32Element(dst, "digest", int32(mark.Digest)), start)
}

func markIn(scope group.Scope, document bson.Raw) (mark group.Mark) {
	for name, value := range fieldsOf(document) {
		_, data, _ := value.BinaryOK()
		switch string(name) {
		case "_id":
			mark.ID = strings.TrimPrefix(string(data), string(scope))
		case "arrival":
			mark.Arrival = strings.TrimPrefix(string(data), string(scope))
		case "digest":
			digest, _ := value.Int32OK()
			mark.Digest = uint32(digest)
		}
	}
	return mark
}

// FindMarks looks by arrival only for the messages whose keys have no mark of the same arrival.
func (m *groupMarkStore) FindMarks(ctx context.Context, scope group.Scope, marks []group.Mark) (found []group.Mark, err error) {
	ids := make([]string, len(marks))
	for i, mark := range marks {
		ids[i] = mark.ID
	}
	found, err = m.findBy(ctx, scope, "_id", ids)
	if err != nil {
		return nil, err
	}
	isFound := make(map[string]bool, len(found))
	for _, mark := range found {
		isFound[mark.Arrival] = true
	}
	var arrivals []string
	for _, mark := range marks {
		if !isFound[mark.Arrival] {
			arrivals = append(arrivals, mark.Arrival)
		}
	}
	more, err := m.findBy(ctx, scope, "arrival", arrivals)
	return append(found, more...), err
}

func (m *groupMarkStore) findBy(ctx context.Context, scope group.Scope, field string, values []string) (found []group.Mark, err error) {
	if len(values) == 0 {
		return nil, nil
	}
	list := bsoncore.NewArrayBuilder()
	for _, value := range values {
		list.AppendBinary(bson.TypeBinaryGeneric, []byte(string(scope)+value))
	}
	filter := doc(field, doc("$in", bson.RawValue{Type: bson.TypeArray, Value: list.Build()}))
	err = m.db.call(ctx, func(ctx context.Context) error {
		return find(ctx, m.db.Collection(groupMarks), filter, options.Find().SetBatchSize(int32(len(values)+1)), func(document bson.Raw) error {
			found = append(found, markIn(scope, document))
			return nil
		})
	})
	return found, err
}

func arrivalsBefore(scope group.Scope, limit string) bson.D {
	first := string(scope) + strings.Repeat("\x00", group.ArrivalSize)
	return doc("arrival", append(doc("$gte", []byte(first)), doc("$lt", []byte(string(scope)+limit))...))
}

func (m *groupMarkStore) PruneMarks(ctx context.Context, scope group.Scope, before time.Time) (int, error) {
	return m.db.deleteSome(ctx, groupMarks, arrivalsBefore(scope, group.FirstArrival(before)))
}

func (m *groupMarkStore) Discard(ctx context.Context, scope group.Scope) (deleted int, err error) {
	filters := map[string]bson.D{
		groupQueue:    doc("queue", scope),
		groupSetAside: doc("scope", scope),
		groupMarks:    arrivalsBefore(scope, strings.Repeat("\xff", group.ArrivalSize)),
	}
	for collection, filter := range filters {
		count, err := m.db.deleteSome(ctx, collection, filter)
		if err != nil {
			return deleted, err
		}
		deleted += count
	}
	return deleted, nil
}

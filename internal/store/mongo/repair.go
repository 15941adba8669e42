package mongo

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// The fields that are compared.
var (
	arrivalFields = []string{"topic", "payload", "receivedAt", "contentType", "client", "properties", "responseTopic", "correlationData", "payloadFormat", "source"}
	messageFields = append([]string{"tenant", "id", "createdAt", "createdNanos", "version", "encoding", "body"}, arrivalFields...)
)

// Examine implements store.Examiner.
func (s *Store) Examine(ctx context.Context, place store.Place, keys []store.Key, visit func(store.Copy, store.Document)) error {
	place = cmp.Or(place, failedPlace)
	var d examined
	for keys := range slices.Chunk(keys, maxCommandDocuments) {
		err := s.scan(ctx, func(ctx context.Context, db *database) error {
			whole := options.Find().SetBatchSize(maxCommandDocuments + 1)
			return forbidden(place, db.eachSoon(ctx, db.at(place), withKeys(keys), whole, func(document bson.Raw) error {
				_, payload, _ := document.Lookup("payload").BinaryOK()
				topic, _ := document.Lookup("topic").StringValueOK()
				d.stored = document
				visit(store.Copy{Key: keyOf(document), Topic: topic, Payload: payload, Source: sourceOf(document)}, &d)
				return nil
			}))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// examined implements store.Document by encoding what should be there, so that no decoder can hide a change.
type examined struct {
	stored bson.Raw
	wanted []byte
}

func (d *examined) HasBody() bool {
	_, err := bsoncore.Document(d.stored).LookupErr("body")
	return err == nil
}

func (d *examined) Differences(m *store.Message) []string {
	millis, _ := d.stored.Lookup(storedAt).DateTimeOK()
	start, dst := bsoncore.AppendDocumentStart(d.wanted[:0])
	d.wanted = end(appendMessage(dst, m, time.UnixMilli(millis)), start)
	return d.differing(messageFields)
}

func (d *examined) FailureDifferences(a *store.Arrival) []string {
	start, dst := bsoncore.AppendDocumentStart(d.wanted[:0])
	d.wanted = end(appendFailure(dst, &store.Failure{Arrival: *a}, time.Time{}), start)
	return d.differing(arrivalFields)
}

func (d *examined) differing(fields []string) (names []string) {
	if bytes.Equal(d.stored, d.wanted) {
		return nil
	}
	for _, name := range fields {
		if !d.stored.Lookup(name).Equal(bson.Raw(d.wanted).Lookup(name)) {
			names = append(names, name)
		}
	}
	return names
}

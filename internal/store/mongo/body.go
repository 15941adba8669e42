package mongo

import (
	"context"
	"encoding/json"
	"errors"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/document/bsondoc"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// EncodeBody implements store.Writer.
func (s *Store) EncodeBody(unpacked []byte) ([]byte, error) { return bsondoc.Encode(unpacked) }

// bodyAsJSON goes back to the payload, so that both stores show a body in the same way. It returns
// nil for one that is too large as JSON.
func bodyAsJSON(payload []byte) json.RawMessage {
	unpacked, _ := envelope.Unpack(payload)
	asMap, _ := document.AsMap(unpacked)
	body, _ := document.ToJSON(asMap)
	return body
}

// AddBodies implements store.BodyAdder. A body that the server refuses, as for its depth, is left out.
func (s *Store) AddBodies(ctx context.Context, place store.Place, messages []store.Message) (added int, err error) {
	var bodies, omissions []mongo.WriteModel
	size := 0
	for i := range messages {
		m := &messages[i]
		unchanged := bson.D{{Key: "_id", Value: []byte(m.Key)}, {Key: "body", Value: doc("$exists", false)}, {Key: "payload", Value: append([]byte{}, m.Payload...)}}
		update := mongo.NewUpdateOneModel().SetFilter(unchanged)
		if m.EncodedBody == nil {
			omissions = append(omissions, update.SetUpdate(doc("$set", doc("bodyOmitted", m.BodyOmitted))))
		} else {
			bodies = append(bodies, update.SetUpdate(append(doc("$set", doc("body", bson.Raw(m.EncodedBody))), doc("$unset", doc("bodyOmitted", ""))...)))
		}
		size += len(m.Payload) + len(m.EncodedBody)
	}
	if _, err := s.updateEach(ctx, place, omissions, size); err != nil {
		return 0, err
	}
	return s.updateEach(ctx, place, bodies, size)
}

// updateEach passes over the updates that the server refuses for their content.
func (s *Store) updateEach(ctx context.Context, place store.Place, updates []mongo.WriteModel, size int) (changed int, err error) {
	if len(updates) == 0 {
		return 0, nil
	}
	err = s.conn.write(ctx, size, func(ctx context.Context, db *database) error {
		result, err := db.at(place).BulkWrite(ctx, updates, options.BulkWrite().SetOrdered(false))
		if result != nil {
			changed = int(result.ModifiedCount)
		}
		refused, ok := errors.AsType[mongo.BulkWriteException](err)
		if !ok || refused.WriteConcernError != nil {
			return forbidden(place, err)
		}
		for _, failure := range refused.WriteErrors {
			if !blamesContent(failure.Code) {
				return failure
			}
		}
		return nil
	})
	return changed, err
}

package mongo

import (
	"bytes"
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// storedIn copies a message out of its document, in a quarter of the time that decodeRecord takes. A handler
// decodes the payload by itself, so the body stays behind.
func storedIn(document bson.Raw) (stored group.Stored) {
	for name, value := range fieldsOf(document) {
		if !readField(&stored.Message, name, value) {
			stored.Fault = fmt.Sprintf(`the field %s of the document with _id %.200s is not as Holdfast wrote it; run "holdfast verify --repair", and dismiss this`, name, document.Lookup("_id"))
		}
	}
	return stored
}

// readField returns false if a field of Holdfast's has the wrong type.
func readField(m *store.Message, name []byte, value bsoncore.Value) (ok bool) {
	switch string(name) {
	case "_id":
		_, key, ok := value.BinaryOK()
		m.Key = store.Key(key)
		return ok
	case "tenant":
		m.Tenant, ok = value.StringValueOK()
	case "id":
		m.ID, ok = value.StringValueOK()
	case "topic":
		m.Topic, ok = value.StringValueOK()
	case "payload":
		m.Payload, ok = bytesIn(value)
	case "createdNanos":
		m.CreatedNanos, m.HasCreated = value.AsInt64OK()
		return m.HasCreated
	case "receivedAt":
		m.ReceivedAt, ok = timeIn(value)
	case storedAt:
		m.StoredAt, ok = timeIn(value)
	case "version":
		m.Version, ok = value.StringValueOK()
	case "encoding":
		m.Encoding, ok = value.StringValueOK()
	case "contentType":
		m.ContentType, ok = value.StringValueOK()
	case "client":
		m.Client, ok = value.StringValueOK()
	case "properties":
		var r record
		ok = bson.RawValue{Type: bson.Type(value.Type), Value: value.Data}.Unmarshal(&r.Properties) == nil
		m.Properties = propertiesOf(r.Properties)
	case "responseTopic":
		m.ResponseTopic, ok = value.StringValueOK()
	case "correlationData":
		m.CorrelationData, ok = bytesIn(value)
	case "payloadFormat":
		format, ok := value.AsInt64OK()
		m.PayloadFormat = byte(format)
		return ok
	case "source":
		source, ok := value.DocumentOK()
		m.Source = sourceIn(source)
		return ok
	default:
		return true
	}
	return ok
}

func bytesIn(value bsoncore.Value) ([]byte, bool) {
	_, data, ok := value.BinaryOK()
	return bytes.Clone(data), ok
}

func timeIn(value bsoncore.Value) (time.Time, bool) {
	millis, ok := value.DateTimeOK()
	return time.UnixMilli(millis).UTC(), ok
}

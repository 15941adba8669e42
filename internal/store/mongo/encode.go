package mongo

import (
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func appendMessage(dst []byte, m *store.Message, storedAt time.Time) []byte {
	dst = appendBinary(dst, "_id", m.Key)
	dst = appendKnown(dst, "tenant", m.Tenant)
	dst = appendKnown(dst, "id", m.ID)
	dst = bsoncore.AppendStringElement(dst, "topic", m.Topic)
	dst = appendBinary(dst, "payload", m.Payload)
	if m.HasCreated {
		dst = appendDate(dst, "createdAt", m.CreatedAt())
		dst = bsoncore.AppendInt64Element(dst, "createdNanos", m.CreatedNanos)
	}
	dst = appendDate(dst, "receivedAt", m.ReceivedAt)
	dst = appendDate(dst, "storedAt", storedAt)
	dst = appendKnown(dst, "version", m.Version)
	dst = appendKnown(dst, "encoding", m.Encoding)
	dst = appendKnown(dst, "contentType", m.ContentType)
	dst = appendKnown(dst, "client", m.Client)
	if len(m.Properties) > 0 {
		dst = appendPairs(dst, m.Properties)
	}
	dst = appendRequest(dst, m.ResponseTopic, m.CorrelationData, m.PayloadFormat)
	dst = appendSource(dst, m.Source)
	if m.EncodedBody != nil {
		dst = bsoncore.AppendDocumentElement(dst, "body", m.EncodedBody)
	}
	return appendKnown(dst, "bodyOmitted", m.BodyOmitted)
}

func appendFailure(dst []byte, f *store.Failure, failedAt time.Time) []byte {
	dst = appendBinary(dst, "_id", f.Position[:])
	dst = appendKnown(dst, "tenant", f.Tenant)
	dst = appendKnown(dst, "id", f.ID)
	dst = bsoncore.AppendStringElement(dst, "topic", f.Topic)
	dst = appendBinary(dst, "payload", f.Payload)
	dst = appendPairs(dst, f.Properties)
	dst = bsoncore.AppendStringElement(dst, "reason", string(f.Reason))
	dst = bsoncore.AppendStringElement(dst, "detail", f.Detail)
	dst = bsoncore.AppendInt32Element(dst, "attempts", int32(f.Attempts))
	dst = appendDate(dst, "receivedAt", f.ReceivedAt)
	dst = appendDate(dst, "failedAt", failedAt)
	dst = appendKnown(dst, "route", f.Route)
	dst = appendKnown(dst, "contentType", f.ContentType)
	dst = appendKnown(dst, "client", f.Client)
	dst = appendRequest(dst, f.ResponseTopic, f.CorrelationData, f.PayloadFormat)
	if f.OriginalSize != 0 {
		dst = bsoncore.AppendInt64Element(dst, "originalSize", int64(f.OriginalSize))
	}
	return appendSource(dst, f.Source)
}

func appendRequest(dst []byte, responseTopic string, correlationData []byte, payloadFormat byte) []byte {
	dst = appendKnown(dst, "responseTopic", responseTopic)
	if len(correlationData) > 0 {
		dst = appendBinary(dst, "correlationData", correlationData)
	}
	if payloadFormat != 0 {
		dst = bsoncore.AppendInt32Element(dst, "payloadFormat", int32(payloadFormat))
	}
	return dst
}

func appendPairs(dst []byte, properties []store.Property) []byte {
	list, dst := bsoncore.AppendArrayElementStart(dst, "properties")
	for i, p := range properties {
		var pair int32
		pair, dst = startItem(dst, bsoncore.TypeArray, i)
		dst = bsoncore.AppendStringElement(dst, "0", p.Name)
		dst = end(bsoncore.AppendStringElement(dst, "1", p.Value), pair)
	}
	return end(dst, list)
}

func appendSource(dst []byte, source store.Source) []byte {
	if source == (store.Source{}) {
		return dst
	}
	start, dst := bsoncore.AppendDocumentElementStart(dst, "source")
	dst = appendKnown(dst, "broker", source.Broker)
	if source.Log != "" {
		dst = bsoncore.AppendStringElement(dst, "log", source.Log)
		dst = bsoncore.AppendInt64Element(dst, "offset", int64(source.Offset))
	}
	return end(dst, start)
}

func appendKnown(dst []byte, name, text string) []byte {
	if text == "" {
		return dst
	}
	return bsoncore.AppendStringElement(dst, name, text)
}

func appendDate(dst []byte, name string, at time.Time) []byte {
	return bsoncore.AppendDateTimeElement(dst, name, at.UnixMilli())
}

func appendBinary[T ~string | ~[]byte](dst []byte, name string, data T) []byte {
	dst = bsoncore.AppendInt32(bsoncore.AppendHeader(dst, bsoncore.TypeBinary, name), int32(len(data)))
	return append(append(dst, bson.TypeBinaryGeneric), data...)
}

package mongo

import (
	"fmt"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// record has the fields of a document in messages or in failed.
type record struct {
	Key             []byte      `bson:"_id"`
	Tenant          string      `bson:"tenant"`
	ID              string      `bson:"id"`
	Topic           string      `bson:"topic"`
	Payload         []byte      `bson:"payload"`
	ReceivedAt      time.Time   `bson:"receivedAt"`
	ContentType     string      `bson:"contentType"`
	Client          string      `bson:"client"`
	Properties      [][2]string `bson:"properties"`
	ResponseTopic   string      `bson:"responseTopic"`
	CorrelationData []byte      `bson:"correlationData"`
	PayloadFormat   byte        `bson:"payloadFormat"`
	Source          struct {
		Broker string `bson:"broker"`
		Log    string `bson:"log"`
		Offset uint64 `bson:"offset"`
	} `bson:"source"`

	CreatedNanos *int64    `bson:"createdNanos"`
	StoredAt     time.Time `bson:"storedAt"`
	Version      string    `bson:"version"`
	Encoding     string    `bson:"encoding"`
	Body         bson.Raw  `bson:"body"`
	BodyOmitted  string    `bson:"bodyOmitted"`

	Route        string       `bson:"route"`
	Reason       store.Reason `bson:"reason"`
	Detail       string       `bson:"detail"`
	Attempts     int          `bson:"attempts"`
	FailedAt     time.Time    `bson:"failedAt"`
	OriginalSize int          `bson:"originalSize"`

	Dismissal dismissalFields `bson:",inline"`
}

func decodeRecord(document bson.Raw) (record, error) { return decodeAs[record](document) }

func decodeAs[T any](document bson.Raw) (value T, err error) {
	err = bson.Unmarshal(document, &value)
	if err != nil {
		err = store.Permanent(fmt.Errorf("the document with _id %s is not as Holdfast wrote it; repair or delete it: %w", document.Lookup("_id"), err))
	}
	return value, err
}

// readableFields copies a document's fields, and leaves out each that has the wrong type.
func readableFields(document bson.Raw) store.Message {
	var r record
	elements, _ := document.Elements() // the server has checked the framing
	for _, element := range elements {
		_ = bson.Unmarshal(bsoncore.BuildDocument(nil, element), &r)
	}
	return r.message()
}

func propertiesOf(pairs [][2]string) []store.Property {
	var properties []store.Property
	for _, pair := range pairs {
		properties = append(properties, store.Property{Name: pair[0], Value: pair[1]})
	}
	return properties
}

func (r *record) message() store.Message {
	m := store.Message{
		Key: store.Key(r.Key), Tenant: r.Tenant, ID: r.ID, Topic: r.Topic, Payload: r.Payload,
		ReceivedAt: r.ReceivedAt, StoredAt: r.StoredAt, Version: r.Version, Encoding: r.Encoding,
		ContentType: r.ContentType, Client: r.Client, Properties: propertiesOf(r.Properties),
		ResponseTopic: r.ResponseTopic, CorrelationData: r.CorrelationData, PayloadFormat: r.PayloadFormat,
		Source: store.Source(r.Source), BodyOmitted: r.BodyOmitted,
	}
	if r.CreatedNanos != nil {
		m.CreatedNanos, m.HasCreated = *r.CreatedNanos, true
	}
	if r.Body != nil {
		m.Body = bodyAsJSON(r.Payload)
	}
	return m
}

func (r *record) failure() store.Failure {
	f := store.Failure{
		Tenant: r.Tenant, ID: r.ID, Reason: r.Reason, Detail: r.Detail, Attempts: r.Attempts, FailedAt: r.FailedAt,
		Arrival: store.Arrival{
			Route: r.Route, Source: store.Source(r.Source), Client: r.Client, ReceivedAt: r.ReceivedAt,
			Raw: store.Raw{
				Topic: r.Topic, Payload: r.Payload, ContentType: r.ContentType, Properties: propertiesOf(r.Properties),
				ResponseTopic: r.ResponseTopic, CorrelationData: r.CorrelationData,
				PayloadFormat: r.PayloadFormat, OriginalSize: r.OriginalSize,
			},
		},
	}
	copy(f.Position[:], r.Key)
	return f
}

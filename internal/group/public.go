package group

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// PublicMessage converts to processor.Message, which documents the fields. Packages processor and
// holdfasttest share this conversion without exporting it.
type PublicMessage struct {
	Key                             string
	Tenant, ID                      string
	Topic                           string
	Client                          string
	Payload                         []byte
	CreatedAt, ReceivedAt, StoredAt time.Time
	Version, Encoding               string
	ContentType                     string
	ResponseTopic                   string
	CorrelationData                 []byte
	PayloadFormat                   byte
	Properties                      []envelope.Property
	Broker, Log                     string
	Offset                          uint64
}

// Public returns a message as users' programs get it.
func Public(m *store.Message) PublicMessage {
	var properties []envelope.Property
	for _, property := range m.Properties {
		properties = append(properties, envelope.Property(property))
	}
	return PublicMessage{
		Key: m.Key.String(), Tenant: m.Tenant, ID: m.ID, Topic: m.Topic, Client: m.Client, Payload: m.Payload,
		CreatedAt: m.CreatedAt(), ReceivedAt: m.ReceivedAt.UTC(), StoredAt: m.StoredAt.UTC(),
		Version: m.Version, Encoding: m.Encoding, ContentType: m.ContentType,
		ResponseTopic: m.ResponseTopic, CorrelationData: m.CorrelationData, PayloadFormat: m.PayloadFormat,
		Properties: properties, Broker: m.Source.Broker, Log: m.Source.Log, Offset: m.Source.Offset,
	}
}

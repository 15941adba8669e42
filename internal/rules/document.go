package rules

import (
	"strings"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// documentOf returns what messages holds for the arrival, but for its decoded payload.
func documentOf(arrival *store.Arrival, read *parsed) store.Message {
	m := store.Message{
		Tenant: read.tenant, ID: read.id, Topic: arrival.Topic, Payload: arrival.Payload,
		CreatedNanos: read.CreatedNanos, HasCreated: read.HasCreated, ReceivedAt: arrival.ReceivedAt,
		Version: read.Version, Encoding: read.Encoding, ContentType: arrival.ContentType, Client: arrival.Client,
		ResponseTopic: arrival.ResponseTopic, CorrelationData: arrival.CorrelationData, PayloadFormat: arrival.PayloadFormat,
		Source: arrival.Source,
	}
	for _, p := range arrival.Properties {
		if !read.hasFieldFor(p) {
			m.Properties = append(m.Properties, p)
		}
	}
	// A time that cannot be read still tells two readings apart, as a part of the payload.
	if read.CreatedOnArrival || read.broken != nil && read.broken.Reason == envelope.BadCreated {
		m.Key = store.KeyOfPayload(&m, arrival.Position, read.Body)
	} else {
		m.Key = store.KeyOf(&m, arrival.Position)
	}
	return m
}

// hasFieldFor reports whether one of the document's own fields says what the property does.
func (read *parsed) hasFieldFor(p store.Property) bool {
	switch p.Name {
	case envelope.PropertyID:
		return read.id != "" && read.reading.Rule.ID == ""
	case envelope.PropertyTenant:
		return read.tenant != ""
	case envelope.PropertyVersion:
		return p.Value == read.Version
	case envelope.PropertyEncoding:
		return strings.EqualFold(strings.TrimSpace(p.Value), read.Encoding)
	}
	return false
}

package client

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/holdfast-mqtt/holdfast/client/internal/outbox"
	"github.com/holdfast-mqtt/holdfast/client/internal/transport"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document/payload"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

const defaultMessageExpiry = 7 * 24 * time.Hour

// Message is what a device publishes. Only Topic is required.
type Message struct {
	// Topic is usually made by Client.Topic.
	Topic string
	// Body is a struct or a map, with the field tags of github.com/fxamacker/cbor, or a CBOR map as []byte
	// or cbor.RawMessage. In a struct or a map, each time.Time and uuid.UUID is written in binary.
	//
	// The top-level keys "i" and "c" are the message's ID and creation time. A body that has them supplies
	// ID and Created; it is an error if they cannot be read as such, or disagree with those fields.
	Body any
	// ID is a new UUID v7 by default. To publish one message twice, give the same ID and Created both times.
	ID envelope.ID
	// Created is the time of Publish by default.
	Created time.Time
	// Version is that of the body's schema, 1.0.0 by default.
	Version Version
	// Expiry is how long a broker may hold the message for a subscriber, 7 days by default.
	Expiry time.Duration
	// Gzip packs the payload.
	Gzip bool
	// ResponseTopic makes the message a request, and tells the receiver where to publish its answer.
	ResponseTopic string
	// CorrelationData pairs an answer with its request. It may be any bytes, up to 65,535. An answer repeats the request's.
	CorrelationData string
}

// Version is a semantic version. It is sent as Major<<16 | Minor<<8 | Patch.
type Version struct {
	Major        uint16
	Minor, Patch uint8
}

// seal fixes all that is sent, once, so that every retry is the same message.
func (m Message) seal(tenant envelope.ID) (outbox.Message, error) {
	if err := cmp.Or(checkText("the topic", m.Topic), filter.CheckTopic(m.Topic), checkInterval("Expiry", m.Expiry), m.checkRequest()); err != nil {
		return outbox.Message{}, err
	}
	data, id, err := payload.Build(m.Body, m.ID, m.Created)
	if err == nil && m.Gzip {
		data, err = payload.Gzip(data)
	}
	if err != nil {
		return outbox.Message{}, err
	}
	version := cmp.Or(m.Version, Version{Major: 1})
	sealed := outbox.Message{
		Topic:   m.Topic,
		ID:      id.String(),
		Tenant:  tenant.String(),
		Version: uint32(version.Major)<<16 | uint32(version.Minor)<<8 | uint32(version.Patch),
		Expiry:  transport.Seconds(cmp.Or(m.Expiry, defaultMessageExpiry)),
		Gzip:    m.Gzip,
		Payload: data,

		ResponseTopic:   m.ResponseTopic,
		CorrelationData: []byte(m.CorrelationData),
	}
	_, err = envelope.Read(transport.Properties(&sealed), "", data)
	return sealed, err
}

func (m Message) checkRequest() error {
	if len(m.CorrelationData) > math.MaxUint16 {
		return fmt.Errorf("the correlation data has %d bytes, and MQTT takes 65,535; send a short key, and put the rest in the body", len(m.CorrelationData))
	}
	if m.ResponseTopic == "" {
		return nil
	}
	if err := filter.CheckTopic(m.ResponseTopic); err != nil { // [MQTT-3.3.2-14]
		return fmt.Errorf("%.80q cannot be the response topic: %w", m.ResponseTopic, err)
	}
	return checkText("the response topic", m.ResponseTopic)
}

// checkText refuses what a broker may answer by closing the connection [MQTT-1.5.4], which would hold up every later message.
func checkText(what, text string) error {
	const maxLength = 65535
	forbidden := func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) }
	if len(text) > maxLength || !utf8.ValidString(text) || strings.ContainsFunc(text, forbidden) {
		return fmt.Errorf("%s %.80q is not text that MQTT allows; use up to %d bytes of UTF-8 with no control characters", what, text, maxLength)
	}
	return nil
}

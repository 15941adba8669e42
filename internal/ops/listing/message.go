package listing

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// previewRunes bounds a payload in a table. The JSON form has all of it.
const previewRunes = 200

// Message is a row of "messages". Its JSON form has the fields of the stored document.
type Message store.Message

func (Message) Header() []string { return []string{"STORED", "TENANT", "ID", "TOPIC", "PAYLOAD"} }

func (m Message) Cells() []string {
	return []string{table.Time(m.StoredAt), m.Tenant, m.ID, m.Topic, preview(m.Payload)}
}

func (m Message) MarshalJSON() ([]byte, error) {
	var createdNanos string
	if m.HasCreated {
		createdNanos = strconv.FormatInt(m.CreatedNanos, 10)
	}
	return table.Marshal(struct {
		Key             string          `json:"_id"`
		Tenant          string          `json:"tenant,omitempty"`
		ID              string          `json:"id,omitempty"`
		Topic           string          `json:"topic"`
		Payload         string          `json:"payload"`
		CreatedAt       time.Time       `json:"createdAt,omitzero"`
		CreatedNanos    string          `json:"createdNanos,omitempty"`
		ReceivedAt      time.Time       `json:"receivedAt"`
		StoredAt        time.Time       `json:"storedAt"`
		Version         string          `json:"version,omitempty"`
		Encoding        string          `json:"encoding,omitempty"`
		ContentType     string          `json:"contentType,omitempty"`
		Client          string          `json:"client,omitempty"`
		Properties      []property      `json:"properties,omitempty"`
		ResponseTopic   string          `json:"responseTopic,omitempty"`
		CorrelationData []byte          `json:"correlationData,omitempty"`
		PayloadFormat   byte            `json:"payloadFormat,omitempty"`
		Source          source          `json:"source,omitzero"`
		Body            json.RawMessage `json:"body,omitempty"`
		BodyOmitted     string          `json:"bodyOmitted,omitempty"`
	}{
		m.Key.String(), m.Tenant, m.ID, m.Topic, base64.StdEncoding.EncodeToString(m.Payload),
		(*store.Message)(&m).CreatedAt().Truncate(time.Millisecond), createdNanos, m.ReceivedAt.UTC(), m.StoredAt.UTC(),
		m.Version, m.Encoding, m.ContentType, m.Client, propertiesOf(m.Properties),
		m.ResponseTopic, m.CorrelationData, m.PayloadFormat, sourceOf(m.Source), m.Body, m.BodyOmitted,
	})
}

// TimedMessage is a Message whose row starts with the time that its list goes by.
type TimedMessage struct {
	Message
	by config.MessageTime
}

// MessageBy returns a message's row in a list by one of its times.
func MessageBy(m store.Message, by config.MessageTime) TimedMessage {
	return TimedMessage{Message(m), cmp.Or(by, config.TimeStored)}
}

func (m TimedMessage) Header() []string {
	return append([]string{strings.ToUpper(string(m.by))}, m.Message.Header()[1:]...)
}

func (m TimedMessage) Cells() []string {
	return append([]string{table.Time((*store.Message)(&m.Message).Time(m.by))}, m.Message.Cells()[1:]...)
}

type property [2]string

func propertiesOf(stored []store.Property) []property {
	pairs := make([]property, len(stored))
	for i, p := range stored {
		pairs[i] = property{p.Name, p.Value}
	}
	return pairs
}

type source struct {
	Broker string  `json:"broker"`
	Log    string  `json:"log,omitempty"`
	Offset *uint64 `json:"offset,omitempty"`
}

func sourceOf(s store.Source) source {
	if s.Log == "" {
		return source{Broker: s.Broker}
	}
	return source{s.Broker, s.Log, &s.Offset}
}

// preview shows the start of a payload: as JSON if it can be read, and else as quoted bytes.
func preview(payload []byte) string {
	body, err := envelope.Unpack(payload)
	if err == nil {
		body, err = document.ToJSON(body)
	}
	if err != nil {
		return fmt.Sprintf("%d bytes: %.40q", len(payload), payload)
	}
	if start := fmt.Sprintf("%.*s", previewRunes, body); len(start) < len(body) {
		return start + "..."
	}
	return string(body)
}

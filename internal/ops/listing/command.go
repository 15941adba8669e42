package listing

import (
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Command is a row of "commands".
type Command store.Command

func (Command) Header() []string {
	return []string{"ARRIVED", "TENANT", "DEVICE", "ID", "TOPIC", "STATE", "CAUSE"}
}

func (c Command) Cells() []string {
	return []string{table.Time(c.arrivedAt()), c.Device.Tenant, c.Device.Name, c.ID, c.Topic, string(c.State), c.Reason()}
}

func (c Command) arrivedAt() time.Time { return (*store.Command)(&c).ArrivedAt() }

// Reason is the cause of its state, or says that it is on its way.
func (c Command) Reason() string {
	switch {
	case c.Ending != nil:
		return fmt.Sprintf("on its way to the device; unless that delivers it, it ends: %s", c.Ending.Cause)
	case c.Attempt != nil && c.Cause == "":
		return "on its way to the device"
	default:
		return c.Cause
	}
}

// Preview shows the start of its payload.
func (c Command) Preview() string { return preview(c.Payload) }

// Details returns all that is known of it, with its history.
func (c Command) Details() []table.Field {
	fields := []table.Field{
		{"ID", c.ID}, {"tenant", c.Device.Tenant}, {"device", c.Device.Name}, {"topic", c.Topic}, {"state", string(c.State)}, {"cause", c.Reason()},
		{"QoS", fmt.Sprint(c.QoS)}, {"key", c.Replaces}, {"once", yes(c.Once)}, {"retained", yes(c.Retain)},
		{"expires", table.Time(c.ExpiresAt)}, {"content type", c.ContentType}, {"response topic", c.ResponseTopic},
	}
	for _, p := range c.Properties {
		fields = append(fields, table.Field{"property", p.Name + "=" + p.Value})
	}
	fields = append(fields, table.Field{"payload", c.Preview()})
	for _, event := range c.History {
		line := table.Time(event.At) + "  " + event.Event + ": " + event.Detail
		fields = append(fields, table.Field{"history", strings.TrimSuffix(line, ": ")})
	}
	return fields
}

func yes(is bool) string {
	if is {
		return "yes"
	}
	return ""
}

type commandJSON struct {
	Key             string               `json:"_id"`
	ID              string               `json:"id"`
	Tenant          string               `json:"tenant"`
	Device          string               `json:"device"`
	Topic           string               `json:"topic"`
	State           store.CommandState   `json:"state"`
	Cause           string               `json:"cause,omitempty"`
	InFlight        bool                 `json:"inFlight,omitempty"`
	Replaces        string               `json:"key,omitempty"`
	Once            bool                 `json:"once,omitempty"`
	QoS             byte                 `json:"qos"`
	Retain          bool                 `json:"retain,omitempty"`
	Via             store.Via            `json:"via"`
	Sender          string               `json:"sender,omitempty"`
	Source          source               `json:"source,omitzero"`
	ArrivedAt       time.Time            `json:"arrivedAt"`
	ExpiresAt       time.Time            `json:"expiresAt"`
	FinishedAt      time.Time            `json:"finishedAt,omitzero"`
	Payload         string               `json:"payload"`
	OriginalSize    int                  `json:"originalSize,omitempty"`
	ContentType     string               `json:"contentType,omitempty"`
	Properties      []property           `json:"properties,omitempty"`
	ResponseTopic   string               `json:"responseTopic,omitempty"`
	CorrelationData []byte               `json:"correlationData,omitempty"`
	PayloadFormat   byte                 `json:"payloadFormat,omitempty"`
	History         []store.CommandEvent `json:"history"`
	Outcome         devices.Outcome      `json:"outcome,omitempty"`
	Warnings        []string             `json:"warnings,omitempty"`
}

func (c Command) asJSON() commandJSON {
	return commandJSON{
		Key: c.Key, ID: c.ID, Tenant: c.Device.Tenant, Device: c.Device.Name, Topic: c.Topic, State: c.State, Cause: c.Reason(),
		InFlight: c.Attempt != nil, Replaces: c.Replaces, Once: c.Once, QoS: c.QoS, Retain: c.Retain, Via: c.Via, Sender: c.Sender,
		Source: sourceOf(c.Source), ArrivedAt: c.arrivedAt(), ExpiresAt: c.ExpiresAt.UTC(), FinishedAt: c.FinishedAt.UTC(),
		Payload: base64.StdEncoding.EncodeToString(c.Payload), OriginalSize: c.OriginalSize, ContentType: c.ContentType,
		Properties: propertiesOf(c.Properties), ResponseTopic: c.ResponseTopic, CorrelationData: c.CorrelationData,
		PayloadFormat: c.PayloadFormat, History: c.History,
	}
}

func (c Command) MarshalJSON() ([]byte, error) { return table.Marshal(c.asJSON()) }

// Sent is what "send --json" prints: a Command's fields, and warnings.
type Sent devices.Sent

func (s Sent) MarshalJSON() ([]byte, error) {
	fields := Command(s.Command).asJSON()
	fields.Warnings = s.Warnings
	return table.Marshal(fields)
}

// Cancellation is a row of "commands cancel". Its JSON form has a Command's fields, and the outcome.
type Cancellation devices.Cancellation

// Cancellations returns the rows.
func Cancellations(cancellations []devices.Cancellation) []Cancellation {
	rows := make([]Cancellation, len(cancellations))
	for i := range cancellations {
		rows[i] = Cancellation(cancellations[i])
	}
	return rows
}

func (Cancellation) Header() []string { return []string{"TENANT", "DEVICE", "ID", "STATE", "OUTCOME"} }

func (c Cancellation) Cells() []string {
	return []string{c.Device.Tenant, c.Device.Name, c.ID, string(c.State), (*devices.Cancellation)(&c).Explain()}
}

func (c Cancellation) MarshalJSON() ([]byte, error) {
	fields := Command(c.Command).asJSON()
	fields.Outcome = c.Outcome
	return table.Marshal(fields)
}

package container

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/processor"
)

const (
	defaultTimeout = 30 * time.Second
	pollInterval   = 50 * time.Millisecond
)

// WaitMessages waits until at least n messages are stored, and returns all that are, oldest first. With an n of 0
// it only reads them. It gives up when ctx ends, or after 30 s if that has no deadline. The error then
// lists the messages that have failed or that a broker has dropped.
func (c *Container) WaitMessages(ctx context.Context, n int) ([]processor.Message, error) {
	if n < 0 {
		return nil, fmt.Errorf("cannot wait for %d messages; give 0 or more", n)
	}
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	var have int
	for ctx.Err() == nil {
		lines, err := c.Command(ctx, "messages", "--json", "--limit=0")
		if err != nil && ctx.Err() == nil {
			return nil, err
		}
		if err != nil {
			break
		}
		have = strings.Count(lines, "\n")
		if have >= n {
			return parseMessages(lines)
		}
		time.Sleep(pollInterval)
	}
	return nil, fmt.Errorf("waited for %d messages, but %d are stored: %w%s", n, have, ctx.Err(), c.diagnose(ctx))
}

func (c *Container) diagnose(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), diagnosisTimeout)
	defer cancel()
	var text strings.Builder
	for _, list := range []string{"failed", "drops"} {
		rows, err := c.Command(ctx, list, "--limit=5")
		if err != nil {
			fmt.Fprintf(&text, "\n%v", err)
		} else if rows != "" {
			fmt.Fprintf(&text, "\nholdfast %s:\n%s", list, strings.TrimSpace(rows))
		}
	}
	return text.String()
}

// listedMessage is a line of "holdfast messages --json".
type listedMessage struct {
	Key             string      `json:"_id"`
	Tenant          string      `json:"tenant"`
	ID              string      `json:"id"`
	Topic           string      `json:"topic"`
	Client          string      `json:"client"`
	Payload         []byte      `json:"payload"`
	CreatedNanos    *int64      `json:"createdNanos,string"`
	ReceivedAt      time.Time   `json:"receivedAt"`
	StoredAt        time.Time   `json:"storedAt"`
	Version         string      `json:"version"`
	Encoding        string      `json:"encoding"`
	ContentType     string      `json:"contentType"`
	ResponseTopic   string      `json:"responseTopic"`
	CorrelationData []byte      `json:"correlationData"`
	PayloadFormat   byte        `json:"payloadFormat"`
	Properties      [][2]string `json:"properties"`
	Source          struct {
		Broker string `json:"broker"`
		Log    string `json:"log"`
		Offset uint64 `json:"offset"`
	} `json:"source"`
}

func parseMessages(lines string) (messages []processor.Message, _ error) {
	for line := range strings.Lines(lines) {
		var listed listedMessage
		if err := json.Unmarshal([]byte(line), &listed); err != nil {
			return nil, fmt.Errorf("cannot read what the image's holdfast lists: %w; use an image of this module's release", err)
		}
		messages = append(messages, listed.message())
	}
	return messages, nil
}

func (l *listedMessage) message() processor.Message {
	m := processor.Message{
		Key: l.Key, Tenant: l.Tenant, ID: l.ID, Topic: l.Topic, Client: l.Client, Payload: l.Payload,
		ReceivedAt: l.ReceivedAt, StoredAt: l.StoredAt, Version: l.Version, Encoding: l.Encoding, ContentType: l.ContentType,
		ResponseTopic: l.ResponseTopic, CorrelationData: l.CorrelationData, PayloadFormat: l.PayloadFormat,
		Broker: l.Source.Broker, Log: l.Source.Log, Offset: l.Source.Offset,
	}
	if l.CreatedNanos != nil {
		m.CreatedAt = time.Unix(0, *l.CreatedNanos).UTC()
	}
	for _, pair := range l.Properties {
		m.Properties = append(m.Properties, envelope.Property{Name: pair[0], Value: pair[1]})
	}
	return m
}

// Package process is "holdfast process": it gives the batches of a processor group to a program or to an
// HTTP endpoint. docs/process.md has the protocol.
//
// Only a message's own fault may get it set aside. So a receiver must first answer an empty batch, and
// whatever goes wrong before it has is an outage.
package process

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// fullBatchBytes ends a batch early. A few kilobytes of gzip can make a body of megabytes, so the size
// of the stored messages is no bound.
const fullBatchBytes = 16 << 20

// sendLines gives messages to send as JSON lines: at once, unless they are very large.
func sendLines(messages []store.Message, send func(lines []byte) error) error {
	for len(messages) > 0 {
		var lines bytes.Buffer
		for len(messages) > 0 && lines.Len() < fullBatchBytes {
			if err := table.WriteJSON(&lines, listing.Message(withBody(messages[0]))); err != nil {
				return fmt.Errorf("cannot write the message as JSON: %w", err)
			}
			messages = messages[1:]
		}
		if err := send(lines.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

// withBody ignores a stored body, so that a receiver sees no difference between routes or stores.
func withBody(m store.Message) store.Message {
	body, err := decode(m.Payload)
	m.Body, m.BodyOmitted = body, ""
	if err != nil {
		m.BodyOmitted = err.Error()
	}
	return m
}

func decode(payload []byte) (json.RawMessage, error) {
	unpacked, err := envelope.Unpack(payload)
	if err != nil {
		return nil, err
	}
	asMap, err := document.AsMap(unpacked)
	if err != nil {
		return nil, err
	}
	return document.ToJSON(asMap)
}

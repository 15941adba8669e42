package console

import (
	"strings"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/document/fields"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// maxShownBytes bounds each form of a payload in an answer, since a few kilobytes of gzip unpack to megabytes.
const maxShownBytes = 32 << 10

// shown is a document with its payload for people.
type shown[D any] struct {
	Document D `json:"document"`
	// ProposedRule is a read rule, in YAML, under which a failed message would be stored.
	ProposedRule string `json:"proposedRule,omitempty"`
	shownPayload
}

type shownPayload struct {
	// Readable is JSON in a string, so that no reader rounds its numbers. Unreadable says why there is none.
	Readable     string `json:"readable,omitempty"`
	Unreadable   string `json:"unreadable,omitempty"`
	PayloadBytes int    `json:"payloadBytes"`
	// Cut is set if the document's payload or Readable is only the start.
	Cut bool `json:"cut,omitempty"`
}

// show reads a payload that should be a map.
func show(payload []byte) (start []byte, _ shownPayload) {
	body, err := envelope.Unpack(payload)
	if err == nil {
		body, err = document.ToJSON(body)
	}
	return showAs(payload, body, err)
}

// showAs returns the start of a payload too. Neither result holds on to the rest.
func showAs(payload, body []byte, err error) (start []byte, _ shownPayload) {
	s := shownPayload{PayloadBytes: len(payload)}
	if err != nil {
		s.Unreadable, body = err.Error(), nil
	}
	s.Readable = strings.ToValidUTF8(string(body[:min(len(body), maxShownBytes)]), "")
	s.Cut = max(len(payload), len(body)) > maxShownBytes
	return append(start, payload[:min(len(payload), maxShownBytes)]...), s
}

func showMessage(m store.Message) shown[listing.Message] {
	var payload shownPayload
	body, err := fields.Body(m.Payload) // under a read rule, a plain value is a message too
	m.Payload, payload = showAs(m.Payload, body, err)
	m.Body = nil
	return shown[listing.Message]{Document: listing.Message(m), shownPayload: payload}
}

package mongo

import (
	"encoding/json"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/document/bsondoc"
)

// EncodeBody implements store.Writer.
func (s *Store) EncodeBody(unpacked []byte) ([]byte, error) { return bsondoc.Encode(unpacked) }

// bodyAsJSON goes back to the payload, so that both stores show a body in the same way. It returns
// nil for one that is too large as JSON.
func bodyAsJSON(payload []byte) json.RawMessage {
	unpacked, _ := envelope.Unpack(payload)
	body, _ := document.ToJSON(unpacked)
	return body
}

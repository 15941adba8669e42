package rules

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// changeMargin covers a worker that dropped a copy by the old rule just after a change, and a broker's clock
// that is ahead. Dedupe itself allows none, since it would merge new readings.
const changeMargin = 5 * time.Second

// BodyEncoder is the part of a store that knows the form of a decoded payload.
type BodyEncoder interface {
	EncodeBody(unpacked []byte) ([]byte, error)
}

// Inspector says what dedupe makes of a message, and stores nothing. It is for one goroutine at a time. The zero
// value is ready, and knows no read rule.
type Inspector struct {
	Routes map[string]config.Route
	// History is the store's.
	History store.RuleHistory

	reader Reader
}

func (i *Inspector) treatmentOf(arrival *store.Arrival) treatment {
	i.reader.Routes, i.reader.History = i.Routes, i.History.Explicit()
	i.reader.eraMargin = changeMargin
	return i.reader.treatmentOf(arrival)
}

// Document returns the document that the message has if it is stored today. No policy changes its key.
func (i *Inspector) Document(arrival store.Arrival) store.Message {
	return i.document(arrival, i.treatmentOf(&arrival).reading, false)
}

// Documents returns all that the message may be stored as. The first is that of Document.
func (i *Inspector) Documents(arrival store.Arrival) (own Alias, others []Alias) {
	own = Alias{Document: i.Document(arrival), CoversCopies: true}
	own.Reading, own.Keys = i.reader.lastReading, own.Document.Key.Pair(own.Document.Content())
	return own, i.reader.Aliases(&arrival, &own.Document)
}

// Tenant is that of Document. It costs little whatever the payload, which never names the tenant.
func (i *Inspector) Tenant(arrival store.Arrival) string {
	arrival.Payload = nil
	return i.document(arrival, config.Reading{}, false).Tenant
}

// Body returns the decoded payload of a message that has one, whichever rule it was stored under.
func (i *Inspector) Body(arrival store.Arrival, s BodyEncoder) []byte {
	i.reader.EncodeBody = s.EncodeBody
	return i.document(arrival, anyPayload, true).EncodedBody
}

func (i *Inspector) document(arrival store.Arrival, reading config.Reading, decode bool) store.Message {
	arrival.OriginalSize = 0
	how := treatment{route: config.Route{Policy: config.PolicyLenient}, routeKnown: true, reading: reading, decode: decode}
	message, _ := i.reader.read(&store.Failure{Arrival: arrival}, &how)
	return message
}

// Failure returns the entry in failed of a message that breaks its route's rules.
func (i *Inspector) Failure(arrival store.Arrival) (_ store.Failure, fails bool) {
	how := i.treatmentOf(&arrival)
	how.routeKnown, how.decode = true, false
	entry := store.Failure{Arrival: arrival}
	_, verdict := i.reader.read(&entry, &how)
	return entry, verdict != Accepted
}

package rules

import (
	"errors"
	"sync"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// readers maps an envelope.Rule to its *envelope.Reader, since making one may load a time zone. Only
// configurations add to it.
var readers sync.Map

func readerOf(rule envelope.Rule) (*envelope.Reader, error) {
	if known, ok := readers.Load(rule); ok {
		return known.(*envelope.Reader), nil //nolint:forcetypeassert // nothing else is stored
	}
	reader, err := envelope.NewReader(rule)
	if err == nil {
		readers.Store(rule, reader)
	}
	return reader, err
}

// envelopeReader reads messages, and keeps what most have in common with the one before.
type envelopeReader struct {
	properties []envelope.Property
	rule       envelope.Rule
	ruleReader *envelope.Reader
	tenant     envelope.ID
	tenantText string
}

// parsed is a message as one reading has it.
type parsed struct {
	envelope.Message
	reading config.Reading
	// tenant and id are in their stored spellings.
	tenant, id string
	broken     *envelope.Error
}

// read fails only for a rule that this release cannot apply, such as one that a later release has saved.
func (r *envelopeReader) read(arrival *store.Arrival, reading config.Reading) (p parsed, err error) {
	r.properties = r.properties[:0]
	for _, property := range arrival.Properties {
		r.properties = append(r.properties, envelope.Property(property))
	}
	if !reading.HasRule {
		p.Message, err = envelope.Read(r.properties, arrival.ContentType, arrival.Payload)
	} else {
		if err := r.use(reading.Rule); err != nil {
			return p, err
		}
		p.Message, err = r.ruleReader.Read(envelope.Publish{Topic: arrival.Topic, Properties: r.properties, Payload: arrival.Payload, Received: arrival.ReceivedAt})
	}
	p.broken, _ = errors.AsType[*envelope.Error](err)
	if p.Tenant != r.tenant {
		r.tenant, r.tenantText = p.Tenant, p.Tenant.String()
	}
	p.reading, p.tenant, p.id = reading, r.tenantText, p.TextID
	if p.id == "" {
		p.id = p.ID.String()
	}
	return p, nil
}

func (r *envelopeReader) use(rule envelope.Rule) (err error) {
	if r.ruleReader == nil || rule != r.rule {
		r.rule = rule
		r.ruleReader, err = readerOf(rule)
	}
	return err
}

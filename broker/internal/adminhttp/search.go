package adminhttp

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// recordSearch is a query for one message. Its Tenant is canonical, as a publisher's is.
type recordSearch struct {
	model.RecordQuery
	// id is zero if the ID is text that only a read rule can give.
	id      envelope.ID
	readers []*envelope.Reader
}

func readSearch(r *http.Request) (recordSearch, error) {
	query, err := admin.ParseRecordQuery(r.URL.Query())
	tenant, tenantErr := envelope.ParseTenant(query.Tenant)
	id, idErr := envelope.ParseID(query.ID)
	if len(query.Rules) > 0 && query.ID != "" && id.String() != query.ID {
		id, idErr = envelope.ID{}, nil
	}
	query.Tenant, query.Route = tenant.String(), ""
	search := recordSearch{RecordQuery: query, id: id}
	for _, rule := range query.Rules {
		reader, ruleErr := envelope.NewReader(rule.Rule)
		search.readers = append(search.readers, reader)
		err = cmp.Or(err, ruleErr, filter.Check(rule.Match))
	}
	return search, errors.Join(err, tenantErr, idErr)
}

func (s *server) searchRecords(ctx context.Context, search recordSearch, _ string) (model.Page, error) {
	return s.readPage(ctx, search.RecordQuery, true, func(_ *hub.Reading, record *journal.Record) bool {
		// On a channel, the property t is always the publisher's tenant.
		return record.Publisher.Tenant == search.Tenant && (!search.id.IsZero() && hasID(record, search.id) || search.findsByRule(record))
	})
}

func (search *recordSearch) findsByRule(r *journal.Record) bool {
	for i, reader := range search.readers {
		if !filter.Match(search.Rules[i].Match, r.Topic) {
			continue
		}
		// No ID depends on the properties or on the time of arrival.
		read, _ := reader.Read(envelope.Publish{Topic: r.Topic, Payload: r.Payload}) // it reads what it can
		if cmp.Or(read.TextID, read.ID.String()) == search.ID {
			return true
		}
	}
	return false
}

// hasID opens the payload only where no property gives an ID. A message with two such properties matches either.
func hasID(r *journal.Record, wanted envelope.ID) bool {
	inPayload := true
	for name, value := range wire.UserProperties(r.Properties) {
		if string(name) != envelope.PropertyID {
			continue
		}
		if id, _ := envelope.ParseID(string(value)); id == wanted {
			return true
		}
		inPayload = false
	}
	if !inPayload {
		return false
	}
	read, _ := envelope.Read(nil, string(wire.Describe(r.Properties).ContentType), r.Payload) // it reads what it can
	return read.ID == wanted
}

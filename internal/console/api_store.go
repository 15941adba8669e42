package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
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

// show returns the start of a payload too. Neither result holds on to the rest.
func show(payload []byte) (start []byte, _ shownPayload) {
	s := shownPayload{PayloadBytes: len(payload)}
	body, err := envelope.Unpack(payload)
	if err == nil {
		body, err = document.ToJSON(body)
	}
	if err != nil {
		s.Unreadable, body = err.Error(), nil
	}
	s.Readable = strings.ToValidUTF8(string(body[:min(len(body), maxShownBytes)]), "")
	s.Cut = max(len(payload), len(body)) > maxShownBytes
	return append(start, payload[:min(len(payload), maxShownBytes)]...), s
}

// takeID reads the filter id. What counts as an ID depends on the read rules.
func (c *Console) takeID(ctx context.Context, f *filters, tenant string) string {
	return take(f, "id", func(text string) (string, error) {
		return rules.SpellID(ctx, c.Store, c.Config.Routes, tenant, cmp.Or(strings.TrimSpace(text), text))
	})
}

func (c *Console) storeQuery(ctx context.Context, f *filters) store.Query {
	query := store.Query{Tenant: take(f, "tenant", parseTenant)}
	query.ID = c.takeID(ctx, f, query.Tenant)
	query.Topic = take(f, "topic", func(text string) (string, error) { return text, filter.Check(text) })
	query.Since, query.Until = f.period()
	return query
}

func (c *Console) failedQuery(ctx context.Context, f *filters) store.FailedQuery {
	return store.FailedQuery{Query: c.storeQuery(ctx, f), Reason: take(f, "reason", oneOf(store.Reasons()...)), Position: take(f, "entry", store.ParsePosition)}
}

func fromDatabase(err error) error {
	if err != nil {
		return fmt.Errorf("the database did not answer: %w", err)
	}
	return nil
}

func (c *Console) messages(ctx context.Context, f *filters) (answer list[shown[listing.Message]], _ error) {
	query, limit := c.storeQuery(ctx, f), f.limit()
	if err := f.check(); err != nil {
		return answer, err
	}
	query.Limit = limit + 1
	found, err := readMessages(ctx, c.Store, query)
	return latestOf(found, limit, nil), fromDatabase(err)
}

func readMessages(ctx context.Context, from messageReader, query store.Query) (found []shown[listing.Message], _ error) {
	err := from.Messages(ctx, query, func(m store.Message) error {
		var payload shownPayload
		m.Payload, payload = show(m.Payload)
		m.Body = nil
		found = append(found, shown[listing.Message]{Document: listing.Message(m), shownPayload: payload})
		return nil
	})
	return found, err
}

func (c *Console) failed(ctx context.Context, f *filters) (answer list[shown[listing.Failure]], _ error) {
	query, limit := c.failedQuery(ctx, f), f.limit()
	if err := f.check(); err != nil {
		return answer, err
	}
	query.Limit = limit + 1
	err := c.Store.Failed(ctx, query, func(entry store.Failure) error {
		var payload shownPayload
		entry.Payload, payload = show(entry.Payload)
		answer.Items = append(answer.Items, shown[listing.Failure]{listing.Failure(entry), rules.ProposedRule(entry.Detail), payload})
		return nil
	})
	return latestOf(answer.Items, limit, nil), fromDatabase(err)
}

// selection picks entries of failed by the same parameters as their list.
type selection struct {
	query   store.FailedQuery
	written string
}

func (r selection) LogValue() slog.Value { return slog.StringValue(r.written) }

func (c *Console) readSelection(r *http.Request) (selection, error) {
	// A filter that was put into the body by mistake must not come to mean "all".
	if _, err := readBody[struct{}](r); err != nil {
		return selection{}, fmt.Errorf("%w; the filters go into the URL", err)
	}
	f := filtersOf(r)
	for name, values := range f.unread {
		if slices.Contains(values, "") {
			f.blame(name, errors.New("it is empty; give a value, or leave it out to select all"))
		}
	}
	asked := selection{c.failedQuery(r.Context(), f), r.URL.RawQuery}
	return asked, f.check()
}

type retryAnswer struct {
	Stored     int `json:"stored"`
	Duplicates int `json:"duplicates"`
	Failed     int `json:"failed"`
}

func (c *Console) retry(ctx context.Context, asked selection) (retryAnswer, error) {
	current, err := c.currentConfig()
	if err != nil {
		return retryAnswer{}, err
	}
	done, err := dedupe.Retry(ctx, c.Store, current.Routes, asked.query)
	if err != nil {
		err = fmt.Errorf("the retry stopped after %d entries, and can be repeated: %w", done.Stored+done.Duplicates+done.Failed, fromDatabase(err))
	}
	return retryAnswer(done), err
}

type dismissAnswer struct {
	Dismissed int `json:"dismissed"`
}

func (c *Console) dismiss(ctx context.Context, asked selection) (dismissAnswer, error) {
	count, err := dedupe.Dismiss(ctx, c.Store, asked.query, admin.UserOf(ctx))
	if err != nil {
		err = fmt.Errorf("the dismissal stopped after %d entries, and can be repeated: %w", count, fromDatabase(err))
	}
	return dismissAnswer{count}, err
}

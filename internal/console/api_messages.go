package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// messagesAPI serves the routes for stored and failed messages.
type messagesAPI struct {
	store Store
	// started is the configuration as it was at the console's start.
	started       *config.Config
	currentConfig func() (*config.Config, error)
}

func newMessagesAPI(c *Console) *messagesAPI {
	return &messagesAPI{store: c.Store, started: c.Config, currentConfig: c.currentConfig}
}

// found is a page of messages, with what may help the user to find others, or to find them sooner.
type found[D any] struct {
	list[shown[D]]
	Advice []string `json:"advice,omitempty"`
}

// takeID reads the filter id. What counts as an ID depends on the read rules.
func (c *Console) takeID(ctx context.Context, f *filters, tenant string) string {
	return newMessagesAPI(c).takeID(ctx, f, tenant)
}

func (a *messagesAPI) takeID(ctx context.Context, f *filters, tenant string) string {
	return take(f, "id", func(text string) (string, error) {
		return rules.SpellID(ctx, a.store, a.started.Routes, tenant, cmp.Or(strings.TrimSpace(text), text))
	})
}

// query reads the filters that messages and failed share.
func (a *messagesAPI) query(ctx context.Context, f *filters) store.Query {
	query := store.Query{Tenant: take(f, "tenant", parseTenant), Device: f.plainText("device")}
	query.ID = a.takeID(ctx, f, query.Tenant)
	query.Topic = take(f, "topic", func(text string) (string, error) { return text, filter.Check(text) })
	query.Since, query.Until = f.period()
	return query
}

func (a *messagesAPI) messageQuery(ctx context.Context, f *filters) store.Query {
	query := a.query(ctx, f)
	query.By = take(f, "by", config.ParseMessageTime)
	return query
}

func (a *messagesAPI) list(ctx context.Context, f *filters) (answer found[listing.Message], err error) {
	query, page := a.messageQuery(ctx, f), f.pageByTime()
	if err := f.check(); err != nil {
		return answer, err
	}
	started := time.Now()
	answer.list, err = readPage(page, func(request paging.Request, add func(shown[listing.Message], paging.Point)) error {
		return a.store.FindMessages(ctx, query.On(request), func(m store.Message, point paging.Point) error {
			add(showMessage(m), point)
			return nil
		})
	})
	if err != nil {
		return answer, fromSearch(ctx, err, a.speedAdvice(query))
	}
	if len(answer.Items) == 0 && page.After == nil {
		answer.Advice = listing.MessageHints(query)
	}
	if time.Since(started) > listing.SlowSearch {
		answer.Advice = append(answer.Advice, "this search was slow; "+a.speedAdvice(query))
	}
	return answer, nil
}

func (a *messagesAPI) speedAdvice(query store.Query) string {
	current, _ := a.currentConfig() // a search needs no sound configuration
	return listing.SpeedAdvice(query, cmp.Or(current, a.started).Store.DeviceIndexes)
}

// ranOut reports whether a failure is due to the deadline. A database gives up a little before it.
func ranOut(ctx context.Context, margin time.Duration) bool {
	deadline, hasDeadline := ctx.Deadline()
	return hasDeadline && time.Until(deadline) < margin
}

// fromSearch tells a search that ran out of time, which gets advice, from a database that is away.
func fromSearch(ctx context.Context, err error, advice string) error {
	if own, isOwn := errors.AsType[refusal](context.Cause(ctx)); err != nil && isOwn {
		return own
	}
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return refuse(http.StatusServiceUnavailable, "the console is stopping") // or the caller has gone, and reads nothing
	}
	if err != nil && ranOut(ctx, time.Second) {
		return refuse(http.StatusServiceUnavailable, "the search ran out of time, so it cannot say whether anything matches; %s", advice)
	}
	return fromDatabase(err)
}

func fromDatabase(err error) error {
	if err != nil {
		return fmt.Errorf("the database did not answer: %w", err)
	}
	return nil
}

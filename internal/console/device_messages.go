package console

import (
	"cmp"
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// searchBudget is how long one walk through the messages may take. There may be no index to one device's.
	searchBudget = 1500 * time.Millisecond
	// A walk reads spans of time that grow by spanGrowth, from firstSpan. The one after lastSpan has all the rest.
	firstSpan, lastSpan, spanGrowth = 5 * time.Second, 365 * 24 * time.Hour, 4
	// storingDelay is how long after its arrival a message is usually in the store.
	storingDelay = 15 * time.Second
)

type messageFinder interface {
	FindMessages(ctx context.Context, query store.Query, visit func(store.Message, paging.Point) error) error
}

// messageSearch is a device's latest messages, among those stored from Since to Until.
type messageSearch struct {
	found[listing.Message]
	// Since is zero if the search reached the oldest message, and Until if it began where it was asked to.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// ofDevice answers soon in a store of any size, with what it has found by then.
func (a *messagesAPI) ofDevice(ctx context.Context, f *filters) (none messageSearch, _ error) {
	id, page := takeDevice(f), f.page(paging.Descending)
	if err := f.check(); err != nil {
		return none, err
	}
	var lastMessage time.Time
	err := a.store.Devices(ctx, store.DeviceQuery{IDs: []store.DeviceID{id}}, func(d store.Device) error {
		lastMessage = d.LastMessage
		return nil
	})
	if err != nil {
		return none, fromDevices(err)
	}
	query := store.Query{Tenant: id.Tenant, Device: id.Name}
	answer, err := searchMessages(ctx, a.store, query, page, lastMessage)
	if len(answer.Problems) > 0 {
		answer.Advice = []string{a.speedAdvice(query)}
	}
	return answer, fromDatabase(err)
}

// searchMessages walks back from the page's start. If the first page finds nothing in its time, it walks back from the device's last message.
func searchMessages(ctx context.Context, from messageFinder, query store.Query, page pageRequest, lastMessage time.Time) (messageSearch, error) {
	answer, err := walkBack(ctx, from, query, page)
	query.Until = lastMessage.Add(storingDelay)
	if err == nil && len(answer.Items) == 0 && page.After == nil && !lastMessage.IsZero() && query.Until.Before(answer.Since) {
		answer, err = walkBack(ctx, from, query, page)
		answer.Problems = []string{outOfTime}
	}
	return answer, err
}

const outOfTime = "the search ran out of time, so there may be other messages"

// walkBack reads one span at a time, since a query that is stopped gives nothing of what it has found.
func walkBack(ctx context.Context, from messageFinder, query store.Query, page pageRequest) (answer messageSearch, err error) {
	walk, cancel := context.WithTimeout(ctx, searchBudget)
	defer cancel()
	answer.Until, answer.Since = query.Until, cmp.Or(query.Until, time.Now().UTC())
	if page.After != nil {
		answer.Since = time.UnixMilli(page.After.Rank).UTC()
	}
	// reached is behind the last row that was read, or the last span.
	reached, isCutShort := page.After, false
	answer.list, err = readPage(page, func(request paging.Request, add func(shown[listing.Message], paging.Point)) error {
		for span := firstSpan; !answer.Since.IsZero() && request.Limit > 0; span *= spanGrowth {
			query.Since, request.After = answer.Since.Add(-span).Truncate(time.Second), reached
			if span > lastSpan {
				query.Since = time.Time{}
			}
			err := from.FindMessages(walk, query.On(request), func(m store.Message, point paging.Point) error {
				add(showMessage(m), point)
				reached = &point
				request.Limit--
				return nil
			})
			if err != nil && ctx.Err() == nil && ranOut(walk, searchBudget/10) {
				isCutShort = true
				return nil
			}
			if err != nil {
				return err
			}
			answer.Since, reached = query.Since, &paging.Point{Rank: query.Since.UnixMilli()}
		}
		return nil
	})
	if isCutShort && !answer.More {
		answer.Problems = []string{outOfTime}
		answer.More, answer.Next = true, page.walk.Next(cmp.Or(reached, &paging.Point{Rank: answer.Since.UnixMilli()}))
	}
	return answer, err
}

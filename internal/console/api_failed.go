package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// narrowByTime is the advice for a slow search of a list that has no indexes to choose.
const narrowByTime = "narrow it by tenant or by time"

func (a *messagesAPI) failedQuery(ctx context.Context, f *filters) store.FailedQuery {
	return store.FailedQuery{Query: a.query(ctx, f), Reason: take(f, "reason", oneOf(store.Reasons()...)), Position: take(f, "entry", store.ParsePosition)}
}

func (a *messagesAPI) failed(ctx context.Context, f *filters) (answer found[listing.Failure], err error) {
	query, page := a.failedQuery(ctx, f), f.pageByTime()
	if err := f.check(); err != nil {
		return answer, err
	}
	answer.list, err = readPage(page, func(request paging.Request, add func(shown[listing.Failure], paging.Point)) error {
		return a.store.FindFailed(ctx, query.On(request), func(entry store.Failure, point paging.Point) error {
			var payload shownPayload
			entry.Payload, payload = show(entry.Payload)
			add(shown[listing.Failure]{listing.Failure(entry), rules.ProposedRule(entry.Detail), payload}, point)
			return nil
		})
	})
	if len(answer.Items) == 0 && page.After == nil {
		answer.Advice = listing.Hints(query.Query)
	}
	return answer, fromSearch(ctx, err, narrowByTime)
}

// failedCount is of the entries that a retry or a dismissal would take. It has the span of time that
// was counted. An action that is given it leaves later failures alone.
type failedCount struct {
	Matched int64     `json:"matched"`
	Since   time.Time `json:"since,omitzero"`
	Until   time.Time `json:"until,omitzero"`
}

func (a *messagesAPI) countFailed(ctx context.Context, f *filters) (answer failedCount, _ error) {
	query := a.failedQuery(ctx, f)
	if err := f.check(); err != nil {
		return answer, err
	}
	// The newest entry gives the end, since the workers' clocks may differ from this one.
	err := a.store.Failed(ctx, query.On(paging.Request{Limit: 1}), func(newest store.Failure) error {
		answer.Since, answer.Until = query.Since, newest.FailedAt.Add(time.Millisecond).UTC()
		return nil
	})
	if err == nil && !answer.Until.IsZero() {
		query.Until = answer.Until
		answer.Matched, err = dedupe.CountSelected(ctx, a.store, query)
	}
	return answer, fromSearch(ctx, err, narrowByTime)
}

// selection picks entries of failed by the same parameters as their list.
type selection struct {
	query   store.FailedQuery
	written string
	// atMost is how many entries the operator has been told match, or 0.
	atMost int
}

func (r selection) LogValue() slog.Value { return slog.StringValue(r.written) }

func (a *messagesAPI) readSelection(r *http.Request) (selection, error) {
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
	asked := selection{a.failedQuery(r.Context(), f), r.URL.RawQuery, take(f, "atMost", between(1, math.MaxInt32))}
	return asked, f.check()
}

// checkCount refuses to act on more entries than the operator has agreed to.
func (a *messagesAPI) checkCount(ctx context.Context, asked selection) error {
	if asked.atMost == 0 {
		return nil
	}
	count, err := dedupe.CountSelected(ctx, a.store, asked.query)
	if err == nil && count > int64(asked.atMost) {
		return refuse(http.StatusConflict, "%d entries match by now, and not %d, so nothing was done; look at them again", count, asked.atMost)
	}
	return fromDatabase(err)
}

type retryAnswer struct {
	Stored     int `json:"stored"`
	Duplicates int `json:"duplicates"`
	Failed     int `json:"failed"`
}

func (a *messagesAPI) retry(ctx context.Context, asked selection) (retryAnswer, error) {
	current, err := a.currentConfig()
	if err == nil {
		err = a.checkCount(ctx, asked)
	}
	if err != nil {
		return retryAnswer{}, err
	}
	done, err := dedupe.Retry(ctx, a.store, current.Routes, asked.query)
	if err != nil {
		err = fmt.Errorf("the retry stopped after %d entries, and can be repeated: %w", done.Stored+done.Duplicates+done.Failed, fromDatabase(err))
	}
	return retryAnswer(done), err
}

type dismissAnswer struct {
	Dismissed int `json:"dismissed"`
}

func (a *messagesAPI) dismiss(ctx context.Context, asked selection) (dismissAnswer, error) {
	if err := a.checkCount(ctx, asked); err != nil {
		return dismissAnswer{}, err
	}
	count, err := dedupe.Dismiss(ctx, a.store, asked.query, admin.UserOf(ctx))
	if err != nil {
		err = fmt.Errorf("the dismissal stopped after %d entries, and can be repeated: %w", count, fromDatabase(err))
	}
	return dismissAnswer{count}, err
}

package storetest

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

var epoch = time.Unix(1790000000, 0).UTC()

// walk reads a list to its end, and returns its rows in ascending order. It calls between after each page.
func walk[T any](t *testing.T, order paging.Order, limit int, between func(), read func(paging.Request, func(T, paging.Point) error) error) (all []T) {
	t.Helper()
	page := paging.Request{Order: order, Limit: limit}
	for range 100 {
		var rows []T
		var points []paging.Point
		Must(t, read(page, func(row T, point paging.Point) error {
			rows, points = append(rows, row), append(points, point)
			return nil
		}))
		if order == paging.Descending {
			slices.Reverse(rows)
			slices.Reverse(points)
		}
		switch {
		case len(rows) > limit:
			t.Fatalf("a page of %d has %d rows", limit, len(rows))
		case len(rows) == 0:
			return all
		case order == paging.Ascending:
			all, page.After = append(all, rows...), &points[len(points)-1]
		default:
			all, page.After = append(rows, all...), &points[0]
		}
		between()
	}
	t.Fatal("the list does not end")
	return nil
}

var orders = []paging.Order{paging.Latest, paging.Ascending, paging.Descending}

// reading has one of three devices, and shares each of its times with others. Its key has one of two lengths.
func reading(n int) store.Message {
	m := MessageOf(fmt.Sprint(1+n%2), n)
	if n%5 == 0 {
		m.ID = fmt.Sprint(n)
	}
	m.Client, m.ReceivedAt = fmt.Sprint("pump-", n%3), epoch.Add(time.Duration(n/9)*time.Second)
	m.HasCreated, m.CreatedNanos = n%11 != 0, epoch.Add(-time.Duration(n%4)*time.Hour).UnixNano()
	if !m.HasCreated {
		m.ID = ID(n)
	}
	return Keyed(m)
}

func (d *Database) keepIndexes(byDevice []config.MessageTime) (done []string) {
	changes, err := d.IndexChanges(d.t.Context(), byDevice)
	Must(d.t, err)
	for _, change := range changes {
		Must(d.t, change.Apply(d.t.Context()))
		done = append(done, fmt.Sprint(change.Place.Collection, " ", change.Drop))
	}
	return done
}

func TestPagesOfMessagesSkipAndRepeatNothing(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		db.Switch("2", store.Place{Collection: "acme"})
		db = db.Alert()
		next := 0
		put := func(count int) {
			var batch []store.Message
			for end := next + count; next < end; next++ {
				batch = append(batch, reading(next))
			}
			db.Put(batch...)
		}
		put(25)
		put(15)
		for i, query := range []store.Query{
			{}, {By: config.TimeReceived}, {By: config.TimeCreated}, {Device: "pump-1"},
			{Device: "pump-2", Tenant: "1", By: config.TimeCreated, Since: epoch.Add(-2 * time.Hour), Until: epoch},
			{Device: "pump-0", By: config.TimeReceived, Since: epoch.Add(time.Second)},
		} {
			if i == 4 {
				db.keepIndexes([]config.MessageTime{config.TimeCreated})
			}
			matches := func(m store.Message) bool {
				at := m.Time(query.By)
				inSpan := !at.IsZero() && !at.Before(query.Since) && (query.Until.IsZero() || at.Before(query.Until))
				return inSpan && (query.Device == "" || m.Client == query.Device) && (query.Tenant == "" || m.Tenant == query.Tenant)
			}
			for _, order := range orders {
				before, pages := db.Stored(store.Query{}), 0
				arrive := func() {
					pages++
					if pages == 1 {
						put(1)
					}
				}
				found := walk(t, order, max(2, len(before)/(4+3*len(query.Device))), arrive, func(page paging.Request, visit func(store.Message, paging.Point) error) error {
					return db.FindMessages(t.Context(), query.On(page), visit)
				})
				times := map[string]int{}
				for _, m := range found {
					times[m.ID]++
					if !matches(m) || times[m.ID] > 1 {
						t.Errorf("%+v, %q: %s is listed, for time %d", query, order, m.ID, times[m.ID])
					}
				}
				for _, m := range before {
					if matches(m) && times[m.ID] == 0 {
						t.Errorf("%+v, %q: %s is skipped", query, order, m.ID)
					}
				}
				if pages < 2 || !slices.IsSortedFunc(found, func(a, b store.Message) int { return a.Time(query.By).Compare(b.Time(query.By)) }) {
					t.Errorf("%+v, %q: %d pages with %v", query, order, pages, ids(found))
				}
			}
		}
	})
}

func TestAllTheRestFollowsAPage(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		db.Put(Messages(0, 450)...)
		for _, order := range orders {
			query, seen := store.Query{Order: order, Limit: 3}, map[string]bool{}
			visit := func(m store.Message, point paging.Point) error {
				if seen[m.ID] {
					t.Errorf("%q: %s comes again", order, m.ID)
				}
				if len(seen) == 0 || order != paging.Latest {
					query.After = &point
				}
				seen[m.ID] = true
				return nil
			}
			Must(t, db.FindMessages(t.Context(), query, visit))
			query.Limit = 0
			Must(t, db.FindMessages(t.Context(), query, visit))
			want(t, string(order), len(seen), 450)
		}
	})
}

func TestPagesOfFailedAndOfCommands(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		var failures []store.Failure
		var commands []store.Command
		for n := range 9 {
			failure := store.Failure{Tenant: fmt.Sprint(1 + n/7), ID: fmt.Sprint(n), Reason: store.ReasonBadID}
			failure.Position[0], failure.Raw, failure.Client = byte(n+1), Raw(n), fmt.Sprint("pump-", n%2)
			command := Command("pump", n/3)
			command.Key, command.ID = fmt.Sprintf("%032x", n), fmt.Sprint(n)
			failures, commands = append(failures, failure), append(commands, command)
		}
		Must(t, db.AddFailures(t.Context(), failures))
		_, err := db.InsertCommands(t.Context(), commands)
		Must(t, err)
		db.keepIndexes(nil)
		for _, order := range orders {
			want(t, "failed", walk(t, order, 2, func() {}, func(page paging.Request, visit func(string, paging.Point) error) error {
				query := store.FailedQuery{Query: store.Query{Tenant: "1"}}.On(page)
				return db.FindFailed(t.Context(), query, func(f store.Failure, point paging.Point) error { return visit(f.ID, point) })
			}), []string{"0", "1", "2", "3", "4", "5", "6"})
			want(t, "commands", walk(t, order, 2, func() {}, func(page paging.Request, visit func(string, paging.Point) error) error {
				query := store.CommandQuery{Since: commandEpoch.Add(time.Millisecond), Order: page.Order, After: page.After, Limit: page.Limit}
				return db.Commands(t.Context(), query, func(c store.Command) error { return visit(c.ID, c.Point()) })
			}), []string{"3", "4", "5", "6", "7", "8"})
		}
		count, err := db.CountFailed(t.Context(), store.FailedQuery{Query: store.Query{Tenant: "1", Device: "pump-1", Limit: 1}})
		Must(t, err)
		want(t, "the count", count, 3)
	})
}

func TestIndexesFollowTheSetting(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		db.Put(Message(1))
		created, stored := []config.MessageTime{config.TimeCreated}, []config.MessageTime{config.TimeStored}
		want(t, "without the setting", db.keepIndexes(nil), []string{"failed false", "failed false"})
		want(t, "with it", db.keepIndexes(created), []string{"messages false"})
		want(t, "again", db.keepIndexes(created), nil)
		want(t, "a worker that lacks it", db.keepIndexes(nil), nil)
		want(t, "another time", db.keepIndexes(stored), []string{"messages false", "messages true"})
		want(t, "an empty list", db.keepIndexes([]config.MessageTime{}), []string{"messages true"})
		Must(t, Open(t, db.URL).Check(t.Context()))
	})
}

func TestAPageIsFullThoughRowsGoWhileItIsRead(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		failures := make([]store.Failure, 300)
		for n := range failures {
			failures[n].Position[0], failures[n].Position[1], failures[n].Reason = byte(1+n>>8), byte(n), store.ReasonBadID
		}
		Must(t, db.AddFailures(t.Context(), failures))
		var rows int
		Must(t, db.FindFailed(t.Context(), store.FailedQuery{Query: store.Query{Order: paging.Ascending, Limit: 250}}, func(store.Failure, paging.Point) error {
			rows++
			if rows > 1 {
				return nil
			}
			return db.DeleteFailures(t.Context(), []store.Position{failures[240].Position})
		}))
		want(t, "rows", rows, 250)
	})
}

func TestAWholeListEndsThoughMessagesKeepComing(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		const count = 5000 // more than a database sends at once
		db.Put(Messages(0, count)...)
		var rows int
		Must(t, db.Messages(t.Context(), store.Query{}, func(store.Message) error {
			if rows == 0 {
				boundary()
				db.Put(Message(count))
			}
			rows++
			return nil
		}))
		want(t, "rows", rows, count)
	})
}

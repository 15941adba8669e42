package mongo

import (
	"context"
	"math"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// finder implements store.Finder. A document's point is its time and its _id.
type finder struct {
	conn   *connection
	router *store.Router
}

// messageList returns the places that may hold a tenant's messages, or all if it is empty.
func (f finder) messageList(ctx context.Context, tenant string) (list, error) {
	places, err := f.router.CurrentPlaces(ctx)
	return list{places.For(tenant), storedAt}, err
}

// FindMessages implements store.Finder.
func (f finder) FindMessages(ctx context.Context, query store.Query, visit func(store.Message, paging.Point) error) error {
	if err := query.Check(); err != nil {
		return err
	}
	messages, err := f.messageList(ctx, query.Tenant)
	if err != nil {
		return err
	}
	messages.time = store.TimeField(query.By)
	return f.conn.scan(ctx, func(ctx context.Context, db *database) (err error) {
		// Without an end, a slow reader would follow the index into new arrivals for ever.
		if query.Limit == 0 && query.ID == "" && messages.time == storedAt {
			query.Until, err = messages.end(ctx, db, query.Until)
		}
		if err != nil {
			return err
		}
		filter := messages.filter(query, "")
		if messages.time != storedAt && query.Since.IsZero() && query.Until.IsZero() {
			filter = append(filter, field(messages.time, doc("$gte", bson.DateTime(math.MinInt64))))
		}
		return messages.page(ctx, db, filter, query.Page(), withPoint(messages, (*record).message, visit))
	})
}

// FindFailed implements store.Finder.
func (f finder) FindFailed(ctx context.Context, query store.FailedQuery, visit func(store.Failure, paging.Point) error) error {
	return f.findFailed(ctx, failureList, query, withPoint(failureList, (*record).failure, visit))
}

// FindDismissals implements store.Finder.
func (f finder) FindDismissals(ctx context.Context, query store.FailedQuery, visit func(store.Dismissal, paging.Point) error) error {
	return f.findFailed(ctx, dismissalList, query, withPoint(dismissalList, (*record).dismissal, visit))
}

func (f finder) findFailed(ctx context.Context, l list, query store.FailedQuery, visit func(bson.Raw) error) error {
	if err := query.Check(); err != nil {
		return err
	}
	return f.conn.scan(ctx, func(ctx context.Context, db *database) error {
		return l.page(ctx, db, l.failedFilter(query), query.Page(), visit)
	})
}

// CountFailed implements store.Finder.
func (f finder) CountFailed(ctx context.Context, query store.FailedQuery) (count int64, _ error) {
	if err := query.Check(); err != nil {
		return 0, err
	}
	err := f.conn.scan(ctx, func(ctx context.Context, db *database) (err error) {
		count, err = db.failed.CountDocuments(ctx, failureList.failedFilter(query))
		return err
	})
	return count, err
}

func withPoint[T any](l list, convert func(*record) T, visit func(T, paging.Point) error) func(bson.Raw) error {
	return func(document bson.Raw) error {
		at, _ := document.Lookup(l.time).DateTimeOK()
		point := paging.Point{Rank: at, Key: string(keyOf(document))}
		return decoding(convert, func(row T) error { return visit(row, point) })(document)
	}
}

// directionOf is the way in which the pages of an order follow each other.
func directionOf(order paging.Order) int {
	if order == paging.Ascending {
		return oldestFirst
	}
	return newestFirst
}

// behind narrows a filter to what follows a point, in a form that lets the search enter the time's index there.
func behind[Time, Key any](filter bson.D, timeField string, direction int, at Time, key Key) bson.D {
	from, upTo := "$gte", "$lte"
	if direction == newestFirst {
		from, upTo = upTo, from
	}
	passed := bson.D{field(timeField, at), field("_id", doc(upTo, key))}
	return doc("$and", []bson.D{filter, doc(timeField, doc(from, at)), doc("$nor", []bson.D{passed})})
}

// page visits the documents of one page.
func (l list) page(ctx context.Context, db *database, filter bson.D, page paging.Request, visit func(bson.Raw) error) error {
	direction := directionOf(page.Order)
	if page.After != nil {
		filter = behind(filter, l.time, direction, bson.DateTime(page.After.Rank), []byte(page.After.Key))
	}
	if page.Limit == 0 && page.Order == paging.Latest {
		return l.all(ctx, db, filter, oldestFirst, visit)
	}
	if page.Limit == 0 {
		return l.all(ctx, db, filter, direction, visit)
	}
	if page.Order == paging.Latest {
		latest, err := l.latest(ctx, db, filter, page.Limit)
		if err != nil {
			return err
		}
		return fetch(ctx, db, latest, visit)
	}
	// A document that is deleted before it is fetched does not count, or the page would pass for the last.
	left := page.Limit
	counting := func(document bson.Raw) error {
		left--
		return visit(document)
	}
	for rest := filter; left > 0; {
		wanted := left
		found, err := l.first(ctx, db, rest, direction, wanted)
		if err == nil {
			err = fetch(ctx, db, found, counting)
		}
		if err != nil || len(found) < wanted {
			return err
		}
		last := found[wanted-1]
		rest = behind(filter, l.time, direction, last.at, []byte(last.key))
	}
	return nil
}

package mongo

import (
	"context"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func field[T any](key string, value T) bson.E { return bson.E{Key: key, Value: value} }

func namesOf(ids []store.DeviceID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = id.String()
	}
	return names
}

// anyText matches wherever a field is set, in a form that an index can answer by itself.
func anyText() bson.D { return doc("$gte", "") }

// ownDocuments leaves out the messages of a tenant whose collection has the name of that of commands or devices.
func ownDocuments() bson.D { return having("revision") }

func inOrder(direction int) bson.D {
	return bson.D{field(receivedNanos, direction), field("_id", direction)}
}

// Commands implements store.CommandInserter.
func (s commands) Commands(ctx context.Context, query store.CommandQuery, visit func(store.Command) error) error {
	if len(query.Keys) > 0 || len(query.Replacing) > 0 || query.InFlight {
		return s.visitFew(ctx, query, visit)
	}
	return s.calls.scan(ctx, func(ctx context.Context, db *database) error {
		filter, o := commandFilter(query), options.Find().SetSort(inOrder(oldestFirst)).SetLimit(int64(query.Limit))
		if query.After != nil {
			filter = behind(filter, receivedNanos, directionOf(query.Order), query.After.Rank, query.After.Key)
		}
		if query.Order == paging.Descending {
			o.SetSort(inOrder(newestFirst))
		}
		if query.Order == paging.Latest && query.Limit > 0 {
			last := options.Find().SetSort(inOrder(newestFirst)).SetSkip(int64(query.Limit - 1)).SetLimit(1).SetProjection(ascending(receivedNanos))
			first, err := findAll[commandDocument](ctx, db.at(commandsPlace), filter, last)
			if err != nil {
				return err
			}
			for _, d := range first {
				notBefore := bson.D{field(receivedNanos, doc("$gte", d.Arrived)), field("$nor", []bson.D{{field(receivedNanos, d.Arrived), field("_id", doc("$lt", d.Key))}})}
				filter = doc("$and", []bson.D{filter, notBefore})
			}
		}
		return find(ctx, db.at(commandsPlace), filter, o.SetAllowDiskUse(true), visiting((*commandDocument).command, visit))
	})
}

func visiting[Document, T any](convert func(*Document) T, visit func(T) error) func(bson.Raw) error {
	return func(raw bson.Raw) error {
		document, err := decodeAs[Document](raw)
		if err != nil {
			return err
		}
		if err := visit(convert(&document)); err != nil {
			return visitError{err}
		}
		return nil
	}
}

// visitFew sorts by itself, which leaves the server no reason to walk the index of the order.
func (s commands) visitFew(ctx context.Context, query store.CommandQuery, visit func(store.Command) error) error {
	list, err := s.read(ctx, commandFilter(query), options.Find())
	if err != nil {
		return err
	}
	if len(query.Replacing) > 0 {
		list = slices.DeleteFunc(list, func(c store.Command) bool {
			return !slices.Contains(query.Replacing, store.Replacement{Device: c.Device, Key: c.Replaces})
		})
	}
	list, _ = paging.Cut(list, func(c store.Command) paging.Point { return c.Point() }, query.Page())
	for i := 0; i < len(list) && err == nil; i++ {
		err = visit(list[i])
	}
	return err
}

func (s commands) read(ctx context.Context, filter bson.D, o *options.FindOptionsBuilder) (list []store.Command, err error) {
	err = s.calls.call(ctx, func(ctx context.Context, db *database) error {
		documents, err := findAll[commandDocument](ctx, db.at(commandsPlace), filter, o)
		list = commandsOf(documents)
		return err
	})
	return list, err
}

// commandFilter matches each device of Replacing with each of its keys, which is too many.
func commandFilter(q store.CommandQuery) bson.D {
	filter := ownDocuments()
	if len(q.Keys) > 0 {
		filter = withIDs(q.Keys)
	}
	filter = withKnown(filter, "tenant", q.Tenant)
	filter = withKnown(filter, "device", q.Device)
	filter = withKnown(filter, "id", q.ID)
	filter = withKnown(filter, "state", string(q.State))
	if q.InFlight {
		filter = append(filter, field("attempt", doc("$exists", true)))
	}
	switch {
	case len(q.Replacing) > 0:
		var names, keys []string
		for _, r := range q.Replacing {
			names, keys = append(names, r.Device.String()), append(keys, r.Key)
		}
		filter = append(filter, field("key", doc("$in", keys)), field(waitsFor, doc("$in", names)))
	case q.State == store.CommandPending && q.Device != "":
		filter = append(filter, field(waitsFor, store.DeviceID{Tenant: q.Tenant, Name: q.Device}.String()))
	case q.State == store.CommandPending || q.InFlight:
		filter = append(filter, field(waitsFor, anyText()))
	}
	var span bson.D
	if !q.Since.IsZero() {
		span = append(span, field("$gte", store.Nanos(q.Since)))
	}
	if !q.Until.IsZero() {
		span = append(span, field("$lt", store.Nanos(q.Until)))
	}
	if span != nil {
		filter = append(filter, field(receivedNanos, span))
	}
	return filter
}

func withKnown(filter bson.D, name, text string) bson.D {
	if text == "" {
		return filter
	}
	return append(filter, field(name, text))
}

// tally is a group of an aggregation by one text.
type tally struct {
	Text  string `bson:"_id"`
	Count int    `bson:"count"`
}

func (c *commandCalls) countBy(ctx context.Context, place store.Place, name string, condition bson.D) (tallies []tally, err error) {
	err = c.call(ctx, func(ctx context.Context, db *database) (err error) {
		tallies, err = aggregateAll[tally](ctx, db.at(place), doc("$match", doc(name, condition)), doc("$group", bson.D{field("_id", "$"+name), field("count", doc("$sum", 1))}))
		return err
	})
	return tallies, err
}

// CountPending implements store.CommandInserter.
func (s commands) CountPending(ctx context.Context, ids []store.DeviceID) (map[store.DeviceID]int, error) {
	tallies, err := s.calls.countBy(ctx, commandsPlace, waitsFor, doc("$in", namesOf(ids)))
	counts := map[store.DeviceID]int{}
	for _, t := range tallies {
		tenant, name, _ := strings.Cut(t.Text, "/")
		counts[store.DeviceID{Tenant: tenant, Name: name}] = t.Count
	}
	return counts, err
}

// queueEnd is the first or last command of a device.
type queueEnd struct {
	Device  string          `bson:"_id"`
	Key     string          `bson:"key"`
	Arrived int64           `bson:"arrived"`
	Command commandDocument `bson:"command"`
}

// firstOfEach is in the one form for which MongoDB skips from device to device in an index.
func firstOfEach(name string, ids []store.DeviceID, direction int, results ...bson.E) []bson.D {
	return []bson.D{
		doc("$match", doc(name, doc("$in", namesOf(ids)))),
		doc("$sort", append(doc(name, direction), inOrder(direction)...)),
		doc("$group", append(doc("_id", "$"+name), results...)),
	}
}

// Queues implements store.CommandStore.
func (s commands) Queues(ctx context.Context, ids []store.DeviceID) (queues []store.CommandQueue, _ error) {
	var heads, lastSent []queueEnd
	err := s.calls.call(ctx, func(ctx context.Context, db *database) (err error) {
		heads, err = aggregateAll[queueEnd](ctx, db.at(commandsPlace), firstOfEach(waitsFor, ids, oldestFirst, field("command", doc("$first", "$$ROOT")))...)
		if err != nil || len(heads) == 0 {
			return err
		}
		order := []bson.E{field("key", doc("$first", "$_id")), field("arrived", doc("$first", "$"+receivedNanos))}
		lastSent, err = aggregateAll[queueEnd](ctx, db.at(commandsPlace), firstOfEach(sentTo, ids, newestFirst, order...)...)
		return err
	})
	if err != nil {
		return nil, err
	}
	sent := map[string]store.Order{}
	for _, last := range lastSent {
		sent[last.Device] = store.Order{Arrived: last.Arrived, Key: last.Key}
	}
	for i := range heads {
		head := heads[i].Command.command()
		last, hasSent := sent[heads[i].Device]
		queues = append(queues, store.CommandQueue{Head: head, Overtaken: hasSent && last.Compare(head.Order()) > 0})
	}
	return queues, nil
}

// UnseenCommands implements store.CommandStore.
func (s commands) UnseenCommands(ctx context.Context, partitions []int, limit int) (refs []store.CommandRef, _ error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	list, err := s.read(ctx, doc(unseen, doc("$in", partitions)), options.Find().SetLimit(int64(limit)).SetProjection(ascending("tenant", "device", receivedNanos)))
	for i := range list {
		refs = append(refs, store.CommandRef{Key: list[i].Key, Device: list[i].Device, Arrived: list[i].Arrived})
	}
	return refs, err
}

// ExpiredCommands implements store.CommandStore.
func (s commands) ExpiredCommands(ctx context.Context, before time.Time, limit int) ([]store.Command, error) {
	filter := bson.D{field("state", store.CommandPending), field("expiresAt", doc("$lt", before)), field("ending", doc("$exists", false))}
	return s.read(ctx, filter, options.Find().SetSort(ascending("expiresAt")).SetLimit(int64(limit)))
}

// CommandStats implements store.CommandStore.
func (s commands) CommandStats(ctx context.Context) (stats store.CommandStats, err error) {
	type total struct {
		Count  int64 `bson:"count"`
		Oldest int64 `bson:"oldest"`
	}
	err = s.calls.call(ctx, func(ctx context.Context, db *database) error {
		sums := bson.D{field("_id", 0), field("count", doc("$sum", 1)), field("oldest", doc("$min", "$"+receivedNanos))}
		totals, err := aggregateAll[total](ctx, db.at(commandsPlace), doc("$match", doc(waitsFor, anyText())), doc("$group", sums))
		for _, t := range totals {
			stats = store.CommandStats{Pending: t.Count, OldestPending: time.Unix(0, t.Oldest).UTC()}
		}
		return err
	})
	return stats, err
}

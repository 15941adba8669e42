package mongo

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// groupSource implements group.Source. Only Report writes.
type groupSource struct {
	id     store.GroupID
	db     groupDatabase
	purges *store.PurgeRecord
}

func newGroupSource(id store.GroupID, db groupDatabase) *groupSource {
	return &groupSource{id: id, db: db, purges: store.NewPurgeRecord(purgeReader{db})}
}

// readMeta leaves a record as it is if meta does not have it.
func readMeta[Record any](ctx context.Context, db groupDatabase, id string, record *Record) error {
	return db.call(ctx, func(ctx context.Context) error {
		return orNone(db.Collection(metaPlace.Collection).FindOne(ctx, doc("_id", id)).Decode(record))
	})
}

// schemaVersion is 0 for a database that is no store, or not yet.
func (s *groupSource) schemaVersion(ctx context.Context) (int, error) {
	var schema struct {
		Version int `bson:"version"`
	}
	if err := readMeta(ctx, s.db, "schema", &schema); err != nil {
		return 0, err
	}
	return schema.Version, store.CheckSchema(schema.Version)
}

// places returns those that may hold the selection's messages. It also returns a time of the oplog up to which
// no other place had any.
func (s *groupSource) places(ctx context.Context, selection store.Selection) (places []store.Place, asOf oplogTime, err error) {
	var record store.Places
	err = s.db.Client().UseSession(ctx, func(ctx context.Context) error {
		// The session is causally consistent, so the second read sees all up to the time of the first.
		if _, err := s.schemaVersion(ctx); err != nil {
			return err
		}
		if at := mongo.SessionFromContext(ctx).OperationTime(); at != nil {
			asOf = oplogTimeOf(*at)
		}
		return readMeta(ctx, s.db, "places", &record)
	})
	if len(selection.Tenants) == 0 {
		return record.For(""), asOf, s.db.explain(err)
	}
	for _, tenant := range selection.Tenants {
		for _, place := range record.For(tenant) {
			if !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
	}
	return places, asOf, s.db.explain(err)
}

func (s *groupSource) holding(place store.Place) groupDatabase {
	if place.Database == "" {
		return s.db
	}
	return openGroupDatabase(s.db.Client(), place.Database, s.db.role)
}

// check tries what the reader will do, so that each instance reports a missing privilege at its start.
func (s *groupSource) check(ctx context.Context, selection store.Selection) error {
	places, asOf, err := s.places(ctx, selection)
	if err != nil {
		return err
	}
	for _, f := range s.feeds(places, group.Query{Selection: selection}) {
		err := f.db.call(ctx, func(ctx context.Context) error {
			stream, err := f.open(ctx, asOf)
			if err == nil {
				release(ctx, stream.Close)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Read scans the messages that are older than what the oplog has, and then follows the oplog.
func (s *groupSource) Read(ctx context.Context, query group.Query, at group.Position, emit emitFunc) error {
	server, err := s.serverProcess(ctx)
	if err != nil {
		return err
	}
	advance := func(messages []group.Stored, next group.Position) error {
		next.Server = server
		if next.Places == nil {
			next.Places = at.Places
		}
		at = next
		return emit(messages, next)
	}
	if at.Next != 0 && at.Server != server && s.mayBeNewOplog(ctx) {
		err = s.planScan(ctx, query, at, advance)
	}
	for err == nil {
		switch {
		case at.Next == 0:
			err = s.planScan(ctx, query, group.Position{}, advance)
		case !at.ScanUntil.IsZero():
			err = s.scan(ctx, query, at, advance)
		default:
			err = s.follow(ctx, query, at, advance)
			if (isHistoryLost(err) || errors.Is(err, errReplaced)) && store.Sleep(ctx, store.RetryInterval) {
				err = s.planScan(ctx, query, at, advance)
			}
		}
	}
	return err
}

// follow streams from a position, unless a place has appeared with messages from before it. That happens when the
// record of places has been lost and comes back, and a tenant's own database has survived.
func (s *groupSource) follow(ctx context.Context, query group.Query, at group.Position, emit emitFunc) error {
	places, asOf, err := s.places(ctx, query.Selection)
	if err != nil {
		return err
	}
	oldest, err := s.oldestUnknown(ctx, places, at)
	if err != nil {
		return err
	}
	// Through is rounded down to a second.
	if !oldest.IsZero() && oldest.Before(at.Through.Add(time.Second)) {
		return s.planScan(ctx, query, at, emit)
	}
	sums := checksums(places)
	return s.stream(ctx, query, places, oplogTime(at.Next), asOf, func(messages []group.Stored, next group.Position) error {
		next.Places = sums
		return emit(messages, next)
	})
}

// oldestUnknown is the earliest storedAt in the places that a position does not know, or zero.
func (s *groupSource) oldestUnknown(ctx context.Context, places []store.Place, at group.Position) (oldest time.Time, _ error) {
	for i, sum := range checksums(places) {
		if slices.Contains(at.Places, sum) {
			continue
		}
		first, err := s.endOf(ctx, places[i], oldestFirst)
		if err != nil {
			return oldest, err
		}
		if oldest.IsZero() || !first.IsZero() && first.Before(oldest) {
			oldest = first
		}
	}
	return oldest, nil
}

func checksums(places []store.Place) (sums []uint32) {
	for _, place := range places {
		sums = append(sums, crc32.ChecksumIEEE([]byte(place.String())))
	}
	return sums
}

// selecting returns the conditions of a query, on the fields whose names start with prefix.
func selecting(query group.Query, prefix string) bson.D {
	filter := list{}.filter(store.Query{Topic: query.Topic}, prefix)
	if len(query.Tenants) > 0 {
		filter = append(filter, doc(prefix+"tenant", doc("$in", query.Tenants))...)
	}
	if !query.Since.IsZero() {
		filter = append(filter, doc(prefix+"receivedAt", doc("$gte", query.Since))...)
	}
	return filter
}

func (s *groupSource) Purges(ctx context.Context) (purge.Set, error) { return s.purges.Purges(ctx) }

// purgeReader is the half of a store.PurgeBackend that a group needs.
type purgeReader struct{ db groupDatabase }

func (r purgeReader) LoadPurges(ctx context.Context, known string) (revision, list string, err error) {
	var record listRecord
	err = r.db.call(ctx, func(ctx context.Context) (err error) {
		record, err = findList(ctx, r.db.Collection(metaPlace.Collection), "purges", known)
		return err
	})
	return record.Revision, record.List, err
}

func (purgeReader) SavePurges(context.Context, string, string, string) (bool, error) {
	return false, errors.ErrUnsupported
}

func (s *groupSource) Requests(ctx context.Context) ([]store.GroupRequest, error) {
	var list store.GroupRequestList
	err := readMeta(ctx, s.db, s.id.RequestsID(), &list)
	return list.Requests, err
}

// Report writes nothing into a database that is no store. Its name may be mistyped, or a restore be about to fill it.
func (s *groupSource) Report(ctx context.Context, report store.GroupReport) error {
	if version, err := s.schemaVersion(ctx); err != nil {
		return err
	} else if version == 0 {
		return fmt.Errorf("%w: the database %s is not Holdfast's, or Holdfast has not started on it yet; check that store.url has this name", group.ErrUnlisted, s.db.Name())
	}
	return s.db.call(ctx, func(ctx context.Context) error {
		err := saveReport(ctx, s.db.Collection(store.ProcessorsCollection), report)
		if isDenied(err) {
			return fmt.Errorf("%w; grant its user the actions insert and update on the collection %s of the database %s", group.ErrUnlisted, store.ProcessorsCollection, s.db.Name())
		}
		return err
	})
}

func (s *groupSource) LastReport(ctx context.Context) (report store.GroupReport, err error) {
	err = s.db.call(ctx, func(ctx context.Context) error {
		return unlessHidden(reportsPlace, orNone(s.db.Collection(store.ProcessorsCollection).FindOne(ctx, doc("_id", s.id.String())).Decode(&report)))
	})
	return report, err
}

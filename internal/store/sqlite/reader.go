package sqlite

import (
	"context"
	"database/sql"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const followInterval = 100 * time.Millisecond

// Messages implements store.Reader.
func (s *Store) Messages(ctx context.Context, query store.Query, visit func(store.Message) error) error {
	return s.FindMessages(ctx, query, store.WithoutPoint(visit))
}

// Follow implements store.Reader. SQLite has one writer at a time, so seq is the order of commits.
func (s *Store) Follow(ctx context.Context, query store.Query, visit func(store.Message) error) error {
	var stopped error
	watched := func(m store.Message) error {
		stopped = visit(m)
		return stopped
	}
	seen, err := s.listMessages(ctx, query, store.WithoutPoint(watched))
	for err == nil && store.Sleep(ctx, followInterval) {
		seen, err = s.catchUp(ctx, query, seen, watched)
		if stopped == nil && !store.IsPermanent(err) {
			err = nil
		}
	}
	if stopped == nil && ctx.Err() != nil {
		return nil //nolint:nilerr // following ends with its context
	}
	return err
}

// catchUp visits the rows after seen, and returns how far it got, also with an error.
func (s *Store) catchUp(ctx context.Context, query store.Query, seen int64, visit func(store.Message) error) (int64, error) {
	rows, head, err := s.messagesNow(ctx, query)
	if err != nil {
		return seen, err
	}
	rows = rows.after(startOf(query))
	rows.index = "NOT INDEXED"
	for seen < head {
		last, full, err := visitPage(ctx, s.file, rows.and("seq > ? AND seq <= ?", seen, head), scanMessage, visit)
		if err != nil {
			return seen, err
		}
		seen = head
		if full {
			seen = last
		}
	}
	return seen, nil
}

// Failed implements store.Reader.
func (s *Store) Failed(ctx context.Context, query store.FailedQuery, visit func(store.Failure) error) error {
	return s.FindFailed(ctx, query, store.WithoutPoint(visit))
}

func scanMessage(rows *sql.Rows) (r row[store.Message], err error) {
	m := &r.value
	var created sql.NullInt64
	err = rows.Scan((*string)(&m.Key), orZero(&m.Tenant), orZero(&m.ID), &m.Topic, &m.Payload, millis{&m.ReceivedAt},
		orZero(&m.ContentType), orZero(&m.Client), pairs{&m.Properties}, orZero(&m.ResponseTopic), &m.CorrelationData,
		orZero(&m.PayloadFormat), orZero(&m.Source.Broker), orZero(&m.Source.Log), orZero(&m.Source.Offset),
		&created, orZero(&m.Version), orZero(&m.Encoding), (*[]byte)(&m.Body), orZero(&m.BodyOmitted), millis{&m.StoredAt}, &r.seq)
	m.CreatedNanos, m.HasCreated = created.Int64, created.Valid
	return r, err
}

func scanFailure(rows *sql.Rows) (r row[store.Failure], err error) {
	f := &r.value
	err = rows.Scan(fixed(f.Position[:]), orZero(&f.Tenant), orZero(&f.ID), &f.Topic, &f.Payload, millis{&f.ReceivedAt},
		orZero(&f.ContentType), orZero(&f.Client), pairs{&f.Properties}, orZero(&f.ResponseTopic), &f.CorrelationData,
		orZero(&f.PayloadFormat), orZero(&f.Source.Broker), orZero(&f.Source.Log), orZero(&f.Source.Offset),
		orZero(&f.Route), orZero(&f.OriginalSize), &f.Reason, &f.Detail, &f.Attempts, millis{&f.FailedAt}, &r.seq)
	return r, err
}

// Count implements store.Reader.
func (s *Store) Count(ctx context.Context) (c store.Counts, err error) {
	tables, err := s.tablesOf(ctx, "")
	if err != nil {
		return c, err
	}
	each, args := messageTable.selection(store.Query{}, tables...).statement("count(*) AS n", "")
	err = s.file.query(ctx, `SELECT (SELECT sum(n) FROM (`+each+`)), (SELECT count(*) FROM failed), (SELECT sum(count) FROM inbox)`,
		args, into(&c.Messages, &c.Failed, orZero(&c.Inbox)))
	return c, err
}

// Stats implements store.Reader.
func (s *Store) Stats(ctx context.Context) (stats store.Stats, err error) {
	stats.Inbox, err = s.Backlog(ctx)
	if err != nil {
		return stats, err
	}
	stats.Workers, err = s.workers(ctx)
	if err != nil {
		return stats, err
	}
	stats.Canaries, err = s.Canaries(ctx)
	if err != nil {
		return stats, err
	}
	err = s.file.query(ctx, `SELECT stored - pruned, duplicates, (SELECT count(*) FROM failed), pruned, pruned_failed FROM counters`,
		nil, into(&stats.Messages, &stats.Duplicates, &stats.Failed, &stats.Pruned, &stats.PrunedFailed))
	return stats, err
}

// Disk implements store.Reader. SQLite knows nothing of its file system.
func (*Store) Disk(context.Context) (store.Disk, error) { return store.Disk{}, nil }

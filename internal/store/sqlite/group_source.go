package sqlite

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	groupPollInterval = 40 * time.Millisecond
	// A round is what a group's reader emits at once. One page more can come on top.
	roundMessages = 2000
	roundBytes    = 4 << 20
)

// groupSource implements group.Source. SQLite has one writer at a time, so seq is the order of commits.
type groupSource struct {
	store *Store
	id    store.GroupID
}

func (s groupSource) Read(ctx context.Context, query group.Query, at group.Position, emit func([]group.Stored, group.Position) error) error {
	for {
		round, next, err := s.readRound(ctx, query, at)
		if err == nil {
			err = emit(round, next)
		}
		if err != nil {
			return err
		}
		at = next
		if len(round) < pageSize && !store.Sleep(ctx, groupPollInterval) {
			return ctx.Err()
		}
	}
}

func (s groupSource) readRound(ctx context.Context, query group.Query, at group.Position) (round []group.Stored, _ group.Position, _ error) {
	started := time.Now().UTC()
	rows, head, err := s.store.messagesNow(ctx, store.Query{Topic: query.Topic})
	if err != nil {
		return nil, at, err
	}
	rows.index = "NOT INDEXED"
	if len(query.Tenants) > 0 {
		rows = rows.and("tenant IN (SELECT value FROM json_each(?))", jsonList(query.Tenants...))
	}
	if !query.Since.IsZero() {
		rows = rows.and("receivedAt >= ?", query.Since.UnixMilli())
	}
	bytes := 0
	collect := func(m store.Message) error {
		m.Body = nil
		round, bytes = append(round, group.Stored{Message: m}), bytes+len(m.Payload)
		return nil
	}
	for int64(at.Next) <= head {
		last, isFull, err := visitPage(ctx, s.store.file, rows.and("seq >= ? AND seq <= ?", int64(at.Next), head), "seq", scanMessage, collect)
		if err != nil {
			return nil, at, err
		}
		if !isFull {
			break
		}
		at = group.Position{Through: time.UnixMilli(last.time).UTC(), Next: uint64(last.seq) + 1}
		if len(round) >= roundMessages || bytes >= roundBytes {
			return round, at, nil
		}
	}
	return round, group.Position{Through: started, Next: uint64(head) + 1}, nil
}

func (s groupSource) Purges(ctx context.Context) (purge.Set, error) { return s.store.Purges(ctx) }

func (s groupSource) Requests(ctx context.Context) ([]store.GroupRequest, error) {
	return s.store.GroupRequests(ctx, s.id)
}

func (s groupSource) Report(ctx context.Context, report store.GroupReport) error {
	return s.store.SaveGroupReport(ctx, report)
}

// LastReport has nothing to add. The record is in the same file, so no report outlives it.
func (groupSource) LastReport(context.Context) (store.GroupReport, error) {
	return store.GroupReport{}, nil
}

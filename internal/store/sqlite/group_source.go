package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	groupPollInterval = 40 * time.Millisecond
	// A round is what a group's reader emits at once.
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
		if len(round) == 0 && !store.Sleep(ctx, groupPollInterval) {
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
	last, isFull, err := s.endOfRound(ctx, rows.and("seq >= ? AND seq <= ?", int64(at.Next), head))
	if err != nil {
		return nil, at, err
	}
	if last > 0 {
		statement, args := rows.and("seq >= ? AND seq <= ?", int64(at.Next), last).statement(rows.columns+", seq", "ORDER BY seq")
		err = s.store.file.query(ctx, statement, args, func(rows *sql.Rows) error {
			r, err := scanMessage(rows)
			stored := group.Stored{Message: r.value}
			stored.Body = nil
			if err != nil {
				stored.Fault = fmt.Sprintf(`its row is not as Holdfast wrote it (%.200v); run "holdfast verify --repair", and dismiss this`, err)
			}
			round = append(round, stored)
			return nil
		})
	}
	if isFull && len(round) > 0 {
		return round, group.Position{Through: round[len(round)-1].StoredAt, Next: uint64(last) + 1}, err
	} else if isFull {
		return nil, at, err // retention has just deleted them
	}
	return round, group.Position{Through: started, Next: uint64(head) + 1}, err
}

// endOfRound returns the seq of the last row that fits into a round, and whether others may follow it.
func (s groupSource) endOfRound(ctx context.Context, rows selection) (last int64, isFull bool, err error) {
	count, bytes := 0, 0
	statement, args := rows.statement("seq, length(payload)", fmt.Sprint("ORDER BY seq LIMIT ", roundMessages))
	err = s.store.file.query(ctx, statement, args, func(rows *sql.Rows) error {
		if isFull {
			return nil
		}
		var size int
		err := rows.Scan(&last, &size)
		count, bytes = count+1, bytes+size
		isFull = count == roundMessages || bytes >= roundBytes
		return err
	})
	return last, isFull, err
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

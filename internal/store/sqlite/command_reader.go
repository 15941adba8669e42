package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// pendingCommands names the index, since the planner may as well take the one that has a device's whole history.
const pendingCommands = commandTable + ` INDEXED BY "holdfast:commands_pending"`

// deviceList is a table whose columns are the devices' tenants and names.
func deviceList(ids []store.DeviceID) (string, arguments) {
	var args arguments
	for _, id := range ids {
		args = append(args, id.Tenant, id.Name)
	}
	return `(SELECT DISTINCT column1, column2 FROM (VALUES ` + placeholders("(?, ?)", len(ids)) + `))`, args
}

func (s commands) read(ctx context.Context, statement string, args arguments) (found []store.Command, err error) {
	err = s.file.query(ctx, statement, args, func(rows *sql.Rows) error {
		c, err := scanCommand(rows)
		found = append(found, c)
		return err
	})
	return found, unlessAbsent(err)
}

// Commands implements store.CommandInserter.
func (s commands) Commands(ctx context.Context, query store.CommandQuery, visit func(store.Command) error) error {
	rows := commandSelection(query)
	// The commands that are left lie between low and high.
	low, high := paging.Point{Rank: math.MinInt64}, paging.Point{Rank: math.MaxInt64}
	if !query.Since.IsZero() {
		low.Rank = store.Nanos(query.Since)
	}
	switch {
	case query.After == nil:
	case query.Order != paging.Ascending:
		high = *query.After
	case query.After.Compare(low) > 0:
		low = *query.After
	}
	rest := func() selection {
		return rows.and(`(receivedNanos, _id) > (?, ?) AND (receivedNanos, _id) < (?, ?)`, low.Rank, low.Key, high.Rank, high.Key)
	}
	const oldestFirst, newestFirst = `ORDER BY receivedNanos, _id`, `ORDER BY receivedNanos DESC, _id DESC`
	if query.Order == paging.Latest && query.Limit > 0 {
		lastLeftOut, args := rest().statement(`receivedNanos, _id`, fmt.Sprintf(`%s LIMIT 1 OFFSET %d`, newestFirst, query.Limit))
		if err := s.file.query(ctx, lastLeftOut, args, into(&low.Rank, &low.Key)); err != nil {
			return unlessAbsent(err)
		}
	}
	order, passed := oldestFirst, &low
	if query.Order == paging.Descending {
		order, passed = newestFirst, &high
	}
	for left := cmp.Or(query.Limit, math.MaxInt); left > 0; left -= pageSize {
		statement, args := rest().statement(commandColumns, fmt.Sprintf(`%s LIMIT %d`, order, min(left, pageSize)))
		page, err := s.read(ctx, statement, args)
		for i := 0; i < len(page) && err == nil; i++ {
			*passed, err = page[i].Point(), visit(page[i])
		}
		if err != nil || len(page) < pageSize {
			return err
		}
	}
	return nil
}

// commandSelection leaves out Since and the page. The later an index is chosen here, the fewer rows it has to offer.
func commandSelection(q store.CommandQuery) selection {
	s := selection{names: []string{"holdfast:commands"}, where: "1", index: `INDEXED BY "{}_order"`}
	if q.Tenant != "" {
		s = s.and(`tenant = ?`, q.Tenant)
	}
	if q.Device != "" {
		s = s.and(`device = ?`, q.Device)
		s.index = `INDEXED BY "{}_device"`
	}
	if q.State != "" {
		s = s.and(`state = ?`, string(q.State))
	}
	if q.InFlight {
		s = s.and(`attempt IS NOT NULL`)
	}
	if q.InFlight || q.State == store.CommandPending && (q.Device != "" || q.Limit > 0) {
		s = s.and(`state = 'pending'`)
		s.index = `INDEXED BY "{}_pending"`
	}
	if q.ID != "" {
		s = s.and(`id = ?`, q.ID)
		s.index = `INDEXED BY "{}_id"`
	}
	if len(q.Replacing) > 0 {
		var args arguments
		for _, r := range q.Replacing {
			args = append(args, r.Device.Tenant, r.Device.Name, r.Key)
		}
		s = s.and(`rowid IN (SELECT c.rowid FROM (VALUES `+placeholders("(?, ?, ?)", len(q.Replacing))+`) CROSS JOIN `+commandTable+
			` AS c INDEXED BY "holdfast:commands_key" WHERE state = 'pending' AND tenant = column1 AND device = column2 AND key = column3)`, args...)
		s.index = `NOT INDEXED`
	}
	if len(q.Keys) > 0 {
		s = s.and(`_id IN (`+placeholders("?", len(q.Keys))+`)`, argumentsOf(q.Keys)...)
		s.index = `INDEXED BY "sqlite_autoindex_{}_1"`
	}
	if !q.Until.IsZero() {
		s = s.and(`receivedNanos < ?`, store.Nanos(q.Until))
	}
	return s
}

// CountPending implements store.CommandInserter.
func (s commands) CountPending(ctx context.Context, ids []store.DeviceID) (map[store.DeviceID]int, error) {
	counts := map[store.DeviceID]int{}
	if len(ids) == 0 {
		return counts, nil
	}
	list, args := deviceList(ids)
	statement := `SELECT column1, column2, (SELECT count(*) FROM ` + pendingCommands + ` WHERE state = 'pending' AND tenant = column1 AND device = column2) FROM ` + list
	err := s.file.query(ctx, statement, args, func(rows *sql.Rows) error {
		var id store.DeviceID
		var count int
		err := rows.Scan(&id.Tenant, &id.Name, &count)
		if count > 0 {
			counts[id] = count
		}
		return err
	})
	return counts, unlessAbsent(err)
}

// Queues implements store.CommandStore.
func (s commands) Queues(ctx context.Context, ids []store.DeviceID) (queues []store.CommandQueue, _ error) {
	if len(ids) == 0 {
		return nil, nil
	}
	list, args := deviceList(ids)
	const (
		head      = `SELECT rowid FROM ` + pendingCommands + ` WHERE state = 'pending' AND tenant = column1 AND device = column2 ORDER BY receivedNanos, _id LIMIT 1`
		overtaken = `EXISTS (SELECT 1 FROM ` + commandTable + ` INDEXED BY "holdfast:commands_goneOut"
			WHERE goneOut = 1 AND tenant = head.tenant AND device = head.device AND (receivedNanos, _id) > (head.receivedNanos, head._id))`
	)
	statement := `SELECT ` + commandColumns + `, ` + overtaken + ` FROM ` + commandTable + ` AS head WHERE rowid IN (SELECT (` + head + `) FROM ` + list + `)`
	err := s.file.query(ctx, statement, args, func(rows *sql.Rows) error {
		var queue store.CommandQueue
		err := rows.Scan(append(commandTargets(&queue.Head), &queue.Overtaken)...)
		queues = append(queues, queue)
		return err
	})
	return queues, unlessAbsent(err)
}

// UnseenCommands implements store.CommandStore.
func (s commands) UnseenCommands(ctx context.Context, partitions []int, limit int) (refs []store.CommandRef, _ error) {
	if len(partitions) == 0 {
		return nil, nil
	}
	statement := `SELECT _id, tenant, device, receivedNanos FROM ` + commandTable + ` INDEXED BY "holdfast:commands_unseen"
		WHERE unseen IS NOT NULL AND unseen IN (` + placeholders("?", len(partitions)) + `) LIMIT ?`
	err := s.file.query(ctx, statement, append(argumentsOf(partitions), limit), func(rows *sql.Rows) error {
		var ref store.CommandRef
		err := rows.Scan(&ref.Key, &ref.Device.Tenant, &ref.Device.Name, &ref.Arrived)
		refs = append(refs, ref)
		return err
	})
	return refs, unlessAbsent(err)
}

// ExpiredCommands implements store.CommandStore.
func (s commands) ExpiredCommands(ctx context.Context, before time.Time, limit int) ([]store.Command, error) {
	const statement = `SELECT ` + commandColumns + ` FROM ` + commandTable + ` INDEXED BY "holdfast:commands_expiresAt"
		WHERE state = 'pending' AND ending IS NULL AND expiresAt < ? ORDER BY expiresAt LIMIT ?`
	return s.read(ctx, statement, arguments{before.UnixMilli(), limit})
}

// CommandStats implements store.CommandStore.
func (s commands) CommandStats(ctx context.Context) (stats store.CommandStats, _ error) {
	var oldest int64
	err := s.file.query(ctx, `SELECT count(*), min(receivedNanos) FROM `+pendingCommands+` WHERE state = 'pending'`, nil, into(&stats.Pending, orZero(&oldest)))
	if stats.Pending > 0 {
		stats.OldestPending = time.Unix(0, oldest).UTC()
	}
	return stats, unlessAbsent(err)
}

package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"
	"slices"

	"modernc.org/sqlite"

	"github.com/holdfast-mqtt/holdfast/internal/filter"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// table is messages or failed, with the indexed time that orders it.
type table struct{ name, time, columns string }

var (
	messageTable = table{"messages", "storedAt", messageColumns}
	failureTable = table{"failed", "failedAt", failureColumns}
)

// pageSize bounds the rows that a list holds in memory. No read stays open while they are visited.
const pageSize = 200

func init() {
	sqlite.MustRegisterDeterministicScalarFunction("mqtt_match", 2, func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		pattern, _ := args[0].(string)
		topic, _ := args[1].(string)
		return filter.Match(pattern, topic), nil
	})
}

// selection is the FROM and WHERE of a statement.
type selection struct {
	table
	// index is a hint, such as NOT INDEXED.
	index string
	where string
	args  arguments
}

func (s selection) and(condition string, args ...any) selection {
	s.where, s.args = s.where+" AND "+condition, slices.Concat(s.args, args)
	return s
}

func (s selection) statement(columns, rest string) string {
	return fmt.Sprintf("SELECT %s FROM %s %s WHERE %s %s", columns, s.name, s.index, s.where, rest)
}

func (t table) selection(q store.Query) selection {
	s := selection{table: t, where: "1"}
	if t == messageTable && q.Tenant != "" && q.ID != "" {
		first, last := store.KeyRange(q.Tenant, q.ID)
		s = s.and("_id BETWEEN ? AND ?", []byte(first), []byte(last))
		s.index = "INDEXED BY sqlite_autoindex_messages_1"
	}
	if q.Tenant != "" {
		s = s.and("tenant = ?", q.Tenant)
	}
	if q.ID != "" {
		s = s.and("id = ?", q.ID)
	}
	if q.Topic != "" {
		s = s.and("mqtt_match(?, topic)", q.Topic)
	}
	if !q.Until.IsZero() {
		s = s.and(t.time+" < ?", q.Until.UnixMilli())
	}
	return s
}

// place is a point in the order of a list.
type place struct{ time, seq int64 }

// startOf returns the place before the first row that Since allows.
func startOf(q store.Query) place {
	if q.Since.IsZero() {
		return place{time: math.MinInt64}
	}
	return place{time: q.Since.UnixMilli()}
}

// after is the only lower bound of the time in a statement, so that the index is entered there.
func (s selection) after(p place) selection {
	return s.and("("+s.time+", seq) > (?, ?)", p.time, p.seq)
}

// row is a message or a failure, and its place.
type row[T any] struct {
	value T
	place place
}

// list visits the rows that the selection has now, and returns the table's last seq as of then.
func list[T any](ctx context.Context, s *Store, rows selection, q store.Query, scan func(*sql.Rows) (row[T], error), visit func(T) error) (head int64, err error) {
	if err := q.Check(); err != nil {
		return 0, err
	}
	if err := s.query(ctx, "SELECT max(seq) FROM "+rows.name, nil, into(orZero(&head))); err != nil {
		return 0, err
	}
	rows = rows.and("+seq <= ?", head) // the plus keeps the planner from ordering by seq
	from := startOf(q)
	if q.Limit > 0 {
		all := rows.after(from)
		lastLeftOut := all.statement(rows.time+", seq", fmt.Sprintf("ORDER BY %s DESC, seq DESC LIMIT 1 OFFSET %d", rows.time, q.Limit))
		if err := s.query(ctx, lastLeftOut, all.args, into(&from.time, &from.seq)); err != nil {
			return 0, err
		}
	}
	for more := true; more && err == nil; {
		from, more, err = visitPage(ctx, s, rows.after(from), rows.time+", seq", scan, visit)
	}
	return head, err
}

// visitPage returns the place of the last row, and whether the page was full.
func visitPage[T any](ctx context.Context, s *Store, rows selection, order string, scan func(*sql.Rows) (row[T], error), visit func(T) error) (last place, full bool, err error) {
	var page []row[T]
	err = s.query(ctx, rows.statement(rows.columns+", seq", fmt.Sprintf("ORDER BY %s LIMIT %d", order, pageSize)), rows.args, func(rows *sql.Rows) error {
		r, err := scan(rows)
		page = append(page, r)
		return err
	})
	for i := 0; i < len(page) && err == nil; i++ {
		last, err = page[i].place, visit(page[i].value)
	}
	return last, len(page) == pageSize, err
}

package sqlite

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"strings"

	"modernc.org/sqlite"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// table is a kind of table, with the time that orders it.
type table struct{ time, columns string }

var (
	messageTable = table{"storedAt", messageColumns}
	failureTable = table{"failedAt", failureColumns}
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
	// names are the tables of that kind, which are read as one.
	names []string
	// index is a hint, such as NOT INDEXED, in which {} stands for the table's name.
	index string
	where string
	args  arguments
}

func (s selection) and(condition string, args ...any) selection {
	s.where, s.args = s.where+" AND "+condition, slices.Concat(s.args, args)
	return s
}

// statement leaves the merging to SQLite, which reads each table in the order of its index.
func (s selection) statement(columns, rest string) (string, arguments) {
	selects := make([]string, len(s.names))
	for i, name := range s.names {
		selects[i] = fmt.Sprintf("SELECT %s FROM %s %s WHERE %s ", columns, quoted(name), strings.ReplaceAll(s.index, "{}", name), s.where)
	}
	return strings.Join(selects, "UNION ALL ") + rest, slices.Repeat(s.args, len(s.names))
}

func (t table) selection(q store.Query, names ...string) selection {
	s := selection{table: t, names: names, where: "1"}
	if t.columns == messageColumns && q.Tenant != "" && q.ID != "" {
		first, last := store.KeyRange(q.Tenant, q.ID)
		s = s.and("_id BETWEEN ? AND ?", []byte(first), []byte(last))
		s.index = `INDEXED BY "sqlite_autoindex_{}_1"`
	}
	switch {
	case q.Tenant != "" && q.ID != "":
		s = s.and("+tenant = ?", q.Tenant) // the plus has the planner take the ID's index, and not the tenant's
	case q.Tenant != "":
		s = s.and("tenant = ?", q.Tenant)
	}
	if q.ID != "" {
		s = s.and("id = ?", q.ID)
	}
	if q.Device != "" {
		s = s.and("client = ?", q.Device)
	}
	if q.Topic != "" {
		s = s.and("mqtt_match(?, topic)", q.Topic)
	}
	if !q.Until.IsZero() {
		s = s.and(t.time+" < ?", q.Until.UnixMilli())
	}
	return s
}

func (t table) failedSelection(q store.FailedQuery, name string) selection {
	s := t.selection(q.Query, name)
	if q.Reason != "" {
		s = s.and("reason = ?", string(q.Reason))
	}
	if !q.Position.IsZero() {
		s = s.and("_id = ?", q.Position[:])
	}
	return s
}

// row is a message, a failure or a dismissal.
type row[T any] struct {
	value T
	seq   int64
}

// visitPage visits the first rows in the order of their commits. It returns the last one's seq, and whether the page was full.
func visitPage[T any](ctx context.Context, file *dbFile, rows selection, scan func(*sql.Rows) (row[T], error), visit func(T) error) (last int64, full bool, err error) {
	var page []row[T]
	statement, args := rows.statement(rows.columns+", seq", fmt.Sprintf("ORDER BY seq LIMIT %d", pageSize))
	err = file.query(ctx, statement, args, func(rows *sql.Rows) error {
		r, err := scan(rows)
		page = append(page, r)
		return err
	})
	for i := 0; i < len(page) && err == nil; i++ {
		last, err = page[i].seq, visit(page[i].value)
	}
	return last, len(page) == pageSize, err
}

package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// A list finds its rows in steps that grow by stepGrowth, from pageSize to maxStep. Small steps bring the first
// rows soon. Large ones suit a time without an index, for which each step reads the whole table.
const stepGrowth, maxStep = 8, 50_000

// cursor is a point in the order of a list.
type cursor struct{ time, seq int64 }

func (c cursor) compare(other cursor) int {
	return cmp.Or(cmp.Compare(c.time, other.time), cmp.Compare(c.seq, other.seq))
}

func (c cursor) point() paging.Point {
	return paging.Point{Rank: c.time, Key: strconv.FormatInt(c.seq, 10)}
}

func cursorOf(point paging.Point) cursor {
	seq, _ := strconv.ParseInt(point.Key, 10, 64) // a point of another store still has its time
	return cursor{point.Rank, seq}
}

// startOf returns the cursor before the first row that Since allows.
func startOf(q store.Query) cursor {
	if q.Since.IsZero() {
		return cursor{time: math.MinInt64}
	}
	return cursor{time: q.Since.UnixMilli()}
}

// after is the only lower bound of the time in a statement, so that the index is entered there.
func (s selection) after(p cursor) selection {
	return s.and("("+s.time+", seq) > (?, ?)", p.time, p.seq)
}

// span is the part of a list that is still to be read. Neither end belongs to it.
type span struct{ low, high cursor }

func spanOf(q store.Query) span {
	s := span{startOf(q), cursor{time: math.MaxInt64}}
	if !q.Until.IsZero() {
		s.high.time = q.Until.UnixMilli()
	}
	if q.After != nil {
		s.pass(cursorOf(*q.After), q.Order != paging.Ascending)
	}
	return s
}

// pass leaves out all up to a cursor, as seen from one end.
func (s *span) pass(c cursor, backwards bool) {
	switch {
	case backwards && c.compare(s.high) < 0:
		s.high = c
	case !backwards && c.compare(s.low) > 0:
		s.low = c
	}
}

// list visits the query's page of the selection's rows up to the seq head.
func list[T any](ctx context.Context, file *dbFile, rows selection, head int64, q store.Query, scan func(*sql.Rows) (row[T], error), visit func(T, paging.Point) error) error {
	if err := q.Check(); err != nil {
		return err
	}
	rows = rows.and("+seq <= ?", head) // the plus keeps the planner from ordering by seq
	rest := spanOf(q)
	if q.Order == paging.Latest && q.Limit > 0 {
		found, err := locate(ctx, file, rows, rest, true, q.Limit)
		if err != nil {
			return err
		}
		slices.Reverse(found)
		return fetch(ctx, file, rows, found, scan, visit)
	}
	backwards, left := q.Order == paging.Descending, cmp.Or(q.Limit, math.MaxInt)
	// A row that is deleted before it is fetched does not count, or the page would pass for the last.
	counting := func(value T, point paging.Point) error {
		left--
		return visit(value, point)
	}
	for step := cmp.Or(q.Limit, pageSize); left > 0; step *= stepGrowth {
		step = min(step, left, maxStep)
		found, err := locate(ctx, file, rows, rest, backwards, step)
		if err == nil {
			err = fetch(ctx, file, rows, found, scan, counting)
		}
		if err != nil || len(found) < step {
			return err
		}
		rest.pass(found[step-1], backwards)
	}
	return nil
}

// firstOf is the statement for the cursors of the first rows of a span. The driver can interrupt a statement
// only until its first row, so the whole search is made before that.
func (s selection) firstOf(within span, backwards bool, limit int) (string, arguments) {
	order := "ORDER BY at, seq"
	if backwards {
		order = "ORDER BY at DESC, seq DESC"
	}
	s = s.after(within.low).and("("+s.time+", seq) < (?, ?)", within.high.time, within.high.seq)
	statement, args := s.statement(s.time+" AS at, seq", fmt.Sprint(order, " LIMIT ", limit))
	return `WITH found AS MATERIALIZED (` + statement + `) SELECT at, seq FROM found ` + order, args
}

func locate(ctx context.Context, file *dbFile, rows selection, within span, backwards bool, limit int) (found []cursor, _ error) {
	statement, args := rows.firstOf(within, backwards, limit)
	err := file.search(ctx, statement, args, func(rows *sql.Rows) error {
		var c cursor
		err := rows.Scan(&c.time, &c.seq)
		found = append(found, c)
		return err
	})
	return found, err
}

// fetch visits the rows that still exist, in the order of their cursors.
func fetch[T any](ctx context.Context, file *dbFile, from selection, cursors []cursor, scan func(*sql.Rows) (row[T], error), visit func(T, paging.Point) error) error {
	for cursors := range slices.Chunk(cursors, pageSize) {
		seqs := make([]int64, len(cursors))
		for i, c := range cursors {
			seqs[i] = c.seq
		}
		bySeq := selection{table: from.table, names: from.names, where: "seq IN (SELECT value FROM json_each(?))", args: arguments{jsonList(seqs...)}}
		statement, args := bySeq.statement(from.columns+", seq", "")
		page := make(map[int64]T, len(cursors))
		// Connections take pages from each other's caches. Using two in turn would fill all that the writer's may hold.
		err := file.search(ctx, statement, args, func(rows *sql.Rows) error {
			r, err := scan(rows)
			page[r.seq] = r.value
			return err
		})
		for i := 0; i < len(cursors) && err == nil; i++ {
			if value, exists := page[cursors[i].seq]; exists {
				err = visit(value, cursors[i].point())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package sqlite

import (
	"context"
	"database/sql"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// finder implements store.Finder. A row's point is its time and its seq.
type finder struct {
	file   *dbFile
	router *store.Router
}

// tablesOf returns the tables that may hold a tenant's messages, or all if it is empty.
func (f finder) tablesOf(ctx context.Context, tenant string) ([]string, error) {
	places, err := f.router.CurrentPlaces(ctx)
	if err != nil {
		return nil, err
	}
	return f.file.existing(ctx, places.For(tenant)...)
}

// messagesNow returns the selection and the last seq. It reads the seq first, so that the record of places
// then names every table with a row up to it.
func (f finder) messagesNow(ctx context.Context, query store.Query) (rows selection, head int64, err error) {
	if err := f.file.query(ctx, `SELECT stored FROM counters`, nil, into(&head)); err != nil {
		return rows, 0, err
	}
	tables, err := f.tablesOf(ctx, query.Tenant)
	return table{store.TimeField(query.By), messageColumns}.selection(query, tables...), head, err
}

// FindMessages implements store.Finder.
func (f finder) FindMessages(ctx context.Context, query store.Query, visit func(store.Message, paging.Point) error) error {
	_, err := f.listMessages(ctx, query, visit)
	return err
}

func (f finder) listMessages(ctx context.Context, query store.Query, visit func(store.Message, paging.Point) error) (head int64, err error) {
	rows, head, err := f.messagesNow(ctx, query)
	if err != nil {
		return 0, err
	}
	return head, list(ctx, f.file, rows, head, query, scanMessage, visit)
}

// FindFailed implements store.Finder.
func (f finder) FindFailed(ctx context.Context, query store.FailedQuery, visit func(store.Failure, paging.Point) error) error {
	return listFailed(ctx, f.file, failureTable.failedSelection(query, "failed"), query.Query, scanFailure, visit)
}

// FindDismissals implements store.Finder.
func (f finder) FindDismissals(ctx context.Context, query store.FailedQuery, visit func(store.Dismissal, paging.Point) error) error {
	return listFailed(ctx, f.file, dismissalTable.failedSelection(query, store.Dismissed().Collection), query.Query, scanDismissal, visit)
}

// CountFailed implements store.Finder.
func (f finder) CountFailed(ctx context.Context, query store.FailedQuery) (count int64, _ error) {
	if err := query.Check(); err != nil {
		return 0, err
	}
	statement, args := failureTable.failedSelection(query, "failed").after(startOf(query.Query)).statement("count(*)", "")
	err := f.file.search(ctx, statement, args, into(&count))
	return count, err
}

func listFailed[T any](ctx context.Context, file *dbFile, rows selection, query store.Query, scan func(*sql.Rows) (row[T], error), visit func(T, paging.Point) error) error {
	var head int64
	if err := file.query(ctx, `SELECT max(seq) FROM `+quoted(rows.names[0]), nil, into(orZero(&head))); err != nil {
		return err
	}
	return list(ctx, file, rows, head, query, scan, visit)
}

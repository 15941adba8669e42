package sqlite

import (
	"context"
	"database/sql"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const dismissalColumns = `_id, tenant, id, topic, client, reason, receivedAt, dismissedBy, dismissedAt`

var dismissalTable = table{"dismissedAt", dismissalColumns}

// AddDismissals implements store.Dismisser.
func (s *Store) AddDismissals(ctx context.Context, dismissals []store.Dismissal) error {
	_, err := writeEach(ctx, s.file, insertion(quoted(store.Dismissed().Collection), dismissalColumns), dismissals, func(d *store.Dismissal) arguments {
		return arguments{d.Position[:], known(d.Tenant), known(d.ID), d.Topic, known(d.Client), string(d.Reason), d.ReceivedAt.UnixMilli(), d.By, d.At.UnixMilli()}
	})
	return err
}

// LookupDismissals implements store.Dismisser.
func (s *Store) LookupDismissals(ctx context.Context, positions []store.Position, visit func(store.Dismissal)) error {
	return unlessAbsent(s.file.queryKeys(ctx, store.Dismissed().Collection, dismissalColumns+", seq", store.FailureKeys(positions), func(rows *sql.Rows) error {
		r, err := scanDismissal(rows)
		if err == nil {
			visit(r.value)
		}
		return err
	}))
}

// Dismissals implements store.Dismisser.
func (s *Store) Dismissals(ctx context.Context, query store.FailedQuery, visit func(store.Dismissal) error) error {
	return s.FindDismissals(ctx, query, store.WithoutPoint(visit))
}

func scanDismissal(rows *sql.Rows) (r row[store.Dismissal], err error) {
	d := &r.value
	err = rows.Scan(fixed(d.Position[:]), orZero(&d.Tenant), orZero(&d.ID), &d.Topic, orZero(&d.Client), &d.Reason,
		millis{&d.ReceivedAt}, &d.By, millis{&d.At}, &r.seq)
	return r, err
}

package sqlite

import (
	"database/sql"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func TestSearchesEnterTheirIndexes(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := Open(filepath.Join(t.TempDir(), "holdfast.db"))
	check(err)
	defer func() { check(s.Close()) }()
	changes, err := s.IndexChanges(t.Context(), config.MessageTimes())
	check(err)
	for _, change := range changes {
		check(change.Apply(t.Context()))
	}
	failed := func(query store.Query) selection { return failureTable.selection(query, "failed") }
	messages := func(query store.Query) selection {
		rows, _, err := s.messagesNow(t.Context(), query)
		check(err)
		return rows
	}
	for want, rows := range map[string]selection{
		"failed:tenant (tenant=? AND failedAt>? AND failedAt<?)":                             failed(store.Query{Tenant: "1"}),
		"failed:id (id=? AND failedAt>? AND failedAt<?)":                                     failed(store.Query{Tenant: "1", ID: "7"}),
		"messages_storedAt (storedAt>? AND storedAt<?)":                                      messages(store.Query{Tenant: "1"}),
		"messages:device:stored (client=? AND tenant=? AND storedAt>? AND storedAt<?)":       messages(store.Query{Tenant: "1", Device: "pump"}),
		"messages:device:created (client=? AND tenant=? AND createdAt>? AND createdAt<?)":    messages(store.Query{Tenant: "1", Device: "pump", By: config.TimeCreated}),
		"messages:device:received (client=? AND tenant=? AND receivedAt>? AND receivedAt<?)": messages(store.Query{Tenant: "1", Device: "pump", By: config.TimeReceived}),
		"(client=?)": messages(store.Query{Device: "pump"}),
	} {
		statement, args := rows.firstOf(spanOf(store.Query{Since: time.Now()}), true, 50)
		var plan string
		check(s.file.query(t.Context(), "EXPLAIN QUERY PLAN "+statement, args, func(rows *sql.Rows) error {
			var step string
			err := rows.Scan(new(int), new(int), new(int), &step)
			plan += step + "\n"
			return err
		}))
		if !strings.Contains(plan, want) {
			t.Errorf("want %s in the plan:\n%s", want, plan)
		}
	}
}

package heartbeat

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

const day = 24 * time.Hour

// tenantsLeft spells the tenants of messages, and after a slash those of failed.
func tenantsLeft(db *database) string {
	var stored, failed []string
	for _, m := range db.Stored(store.Query{}) {
		stored = append(stored, "["+m.Tenant+"]")
	}
	for _, f := range db.Failures(store.FailedQuery{}) {
		failed = append(failed, "["+f.Tenant+"]")
	}
	slices.Sort(stored)
	slices.Sort(failed)
	return strings.Join(stored, "") + "/" + strings.Join(failed, "")
}

func TestEachTenantIsKeptForItsOwnTimeInEveryPlace(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		db = db.Alert()
		var lag time.Duration
		w, _, _ := newWorker(t, db, Options{
			Keep: 10 * day, KeepFailed: 10 * day, BrokerLag: func(context.Context) (time.Duration, error) { return lag, nil },
			Tenants: store.Tenants{
				"2": {Keep: 5 * day, KeepFailed: 20 * day}, "3": {Keep: 20 * day, KeepFailed: 5 * day}, "4": {},
				"5": {Collection: "acme", Keep: 5 * day, KeepFailed: 10 * day}, "6": {Collection: "acme", Keep: 20 * day, KeepFailed: 10 * day},
			},
		})
		for n, tenant := range []string{"", "1", "2", "3", "4", "5", "6"} {
			db.Put(storetest.MessageOf(tenant, 0))
			if batch := storetest.Batch(storetest.Raw(n)); n < 5 {
				storetest.Must(t, db.AddFailures(t.Context(), []store.Failure{{Arrival: batch.Arrival(0), Tenant: tenant}}))
			} else {
				db.Switch(tenant, store.Place{Collection: "acme"})
				db.Put(storetest.MessageOf(tenant, 1))
			}
		}
		for _, step := range []struct {
			after, lag time.Duration
			left       string
		}{
			{6 * day, 2 * day, "[1][2][3][4][5][5][6][6][]/[1][2][4][]"},
			{6 * day, 0, "[1][3][4][6][6][]/[1][2][4][]"},
			{11 * day, 0, "[3][4][6][6]/[2][4]"},
			{21 * day, 0, "[4]/[4]"},
		} {
			lag = step.lag
			storetest.Must(t, w.applyRetention(t.Context(), time.Now().Add(step.after)))
			want(t, "left after "+step.after.String(), tenantsLeft(db), step.left)
		}
	})
}

func TestTenantWithAPlaceAndNoEntryIsSpared(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *database) {
		db = db.Alert()
		db.Put(storetest.MessageOf("1", 0), storetest.MessageOf("2", 0))
		db.Switch("2", store.Place{Collection: "acme"})
		db.Put(storetest.MessageOf("2", 1))
		w, _, _ := newWorker(t, db, Options{Keep: day})
		err := w.applyRetention(t.Context(), time.Now().Add(2*day))
		want(t, "said", err != nil && strings.Contains(err.Error(), "tenant 2 is stored in acme"), true)
		want(t, "left", tenantsLeft(db), "[2][2]/")

		db.Switch("2", store.Shared())
		storetest.Must(t, w.applyRetention(t.Context(), time.Now().Add(2*day)))
		want(t, "left once it is back in messages", tenantsLeft(db), "/")
	})
}

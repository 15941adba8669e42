package storetest

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func TestACanaryArrivesOnlyWhereItIsAwaited(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		first := store.Canary{Broker: "a", Route: "r", Sender: "1", Token: "old"}
		second := store.Canary{
			Broker: "a", Route: "r", Sender: "2", Token: "$t", CheckedAt: time.Unix(1790000000, 0).UTC(),
			RoundTrip: 1234567, Problem: "$p", Failures: 3, Lost: 2,
		}
		Must(t, db.SaveCanary(t.Context(), second))
		Must(t, db.SaveCanary(t.Context(), first))
		first.Token = "new"
		Must(t, db.SaveCanary(t.Context(), first))
		for _, c := range [][3]string{{"a", "r", "old"}, {"b", "r", "new"}, {"a", "s", "new"}, {"a", "r", "$t"}} {
			Must(t, db.CanaryArrived(t.Context(), c[0], c[1], c[2]))
		}
		second.Arrived = true
		Must(t, db.ForgetWorkers(t.Context(), time.Hour))
		want(t, "the canaries", db.Status().Canaries, []store.Canary{first, second})
		Must(t, db.ForgetWorkers(t.Context(), -time.Hour))
		want(t, "those that are remembered", db.Status().Canaries, nil)
	})
}

func TestOnlyMongoDBKnowsItsDisk(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		Must(t, db.Check(t.Context()))
		disk, err := db.Disk(t.Context())
		Must(t, err)
		want(t, "a plausible disk", 0 < disk.Used && disk.Used <= disk.Size, strings.HasPrefix(db.URL, "mongodb"))
	})
}

package audit

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func (p *plant) setRule(id, created string) {
	route := p.Config.Routes["telemetry"]
	route.Read = config.ReadRules{{Match: route.Filter, ID: id, Created: created, Decode: true}}
	p.Config.Routes = map[string]config.Route{"telemetry": route}
}

func reading(n int) *packets.Publish {
	return message(fmt.Sprintf(`{"i":%d,"c":1790000000,"msgId":"m/%[1]d","ts":1790000001}`, n))
}

func TestTheBooksStayRightWhenRulesChange(t *testing.T) {
	onEachStore(t, func(t *testing.T, p *plant) {
		p.publish(p.a, reading(1), reading(1))
		p.drain()
		p.publish(p.a, reading(2))
		p.ingest()
		p.publish(p.b, reading(2), reading(3))

		p.setRule("/msgId", "/ts")
		p.wantSums("before a worker has the rule", Sums{Stored: 1, Duplicates: 1, Waiting: 3, InInbox: 1})
		want(t, "on its way", states(p.trace("m/2")), "inbox: a2 inbox, b0 waiting")
		p.drain()
		all := Sums{Stored: 3, Duplicates: 2}
		p.wantSums("under the second rule", all)
		want(t, "stored", p.storedIDs(store.Query{}), []string{"1", "m/2", "m/3"})

		p.setRule("none", "received")
		p.wantSums("under the third rule", all)
		for id, trail := range map[string]string{"1": "stored: a0 stored, a1 duplicate", "m/3": "stored: b1 stored"} {
			want(t, "the trail of "+id, states(p.trace(id)), trail)
		}
		p.seek(p.a, "floor")
		p.seek(p.b, "floor")
		p.drain()
		want(t, "repaired", p.wantVerified(true).Total.Repaired, 0)
		want(t, "stored after a replay", p.storedIDs(store.Query{}), []string{"1", "m/2", "m/3"})

		key := p.db.Stored(store.Query{ID: "m/3"})[0].Key
		p.alter("messages", "m/3", "createdNanos = 5", bson.M{"createdNanos": int64(5)})
		_, named := p.verify(false)
		wantWords(t, named, "m/3 altered", "createdNanos")
		want(t, "repaired", p.wantVerified(true).Total.Repaired, 1)
		want(t, "the key that it had", p.db.Stored(store.Query{ID: "m/3"})[0].Key, key)

		p.deleteByHand("messages", "m/3")
		p.wantSums("after a loss", Sums{Stored: 2, Duplicates: 2, Missing: 1})
		p.wantVerified(true)
		p.db.WantCounts(store.Counts{Messages: 3})

		want(t, "purged", p.purge(purge.Scope{Tenant: "1", Device: "pump"}).Deleted.Messages, 3)
		p.wantSums("after a purge", Sums{Purged: 5})
	})
}

func TestARestoreUnderANewRuleStoresNothingTwice(t *testing.T) {
	for _, oldRule := range []string{"", "/msgId"} {
		t.Run("id: "+oldRule, func(t *testing.T) {
			onEachStore(t, func(t *testing.T, p *plant) {
				if oldRule != "" {
					p.setRule(oldRule, "/ts")
				}
				p.publish(p.a, reading(1))
				p.drain()
				var names []string
				parts := map[string]*bytes.Buffer{}
				storetest.Must(t, p.db.Dump(t.Context(), t.TempDir(), func(part string, fill func(io.Writer) (store.Tally, error)) error {
					names, parts[part] = append(names, part), new(bytes.Buffer)
					_, err := fill(parts[part])
					return err
				}))
				p.publish(p.a, reading(2))
				p.drain()

				p.setRule("content", "/ts")
				p.db = storetest.New(t, map[string]string{"sqlite": "sqlite", "mongodb": "mongo"}[p.db.Kind()])
				p.Store = p.db
				if p.db.Kind() == "mongodb" { // its workers go on running, and find an empty store
					storetest.Must(t, p.db.PutRulesInForce(t.Context(), p.Config.Routes["telemetry"]))
				}
				// A dump can have a batch that was just done, and its record would then count as waiting.
				for _, part := range slices.DeleteFunc(names, func(name string) bool { return name == "inbox" }) {
					_, err := p.db.Load(t.Context(), part, parts[part], nil)
					storetest.Must(t, err)
				}
				want(t, "repaired", p.wantVerified(true).Total.Repaired, 1)
				want(t, "stored", len(p.db.Stored(store.Query{})), 2)
			})
		})
	}
}

func TestDismissedEntriesStayAwayAndTheBooksBalance(t *testing.T) {
	onEachStore(t, func(t *testing.T, p *plant) {
		p.publish(p.a, good(1), message(`{"i":7}`), message(`{"i":8}`), message("junk"))
		p.drain()
		entries := p.db.Failures(store.FailedQuery{Reason: store.ReasonMissingCreated})
		count, err := dedupe.Dismiss(t.Context(), p.db, store.FailedQuery{Reason: store.ReasonMissingCreated}, "night-shift")
		storetest.Must(t, err)
		want(t, "dismissed", count, 2)
		books := Sums{Stored: 1, Failed: 1, Discarded: 2, Dismissed: 2}
		p.wantSums("after the dismissal", books)
		wantWords(t, p.trace("7").Messages[0].Copies[0].Detail, "missing_created", "night-shift dismissed it")

		p.seek(p.a, "floor")
		p.drain()
		p.db.WantCounts(store.Counts{Messages: 1, Failed: 1})
		storetest.Must(t, p.db.AddFailures(t.Context(), entries)) // as an older backup does
		want(t, "repaired", p.wantVerified(true).Total.Repaired, 0)
		p.wantSums("after a replay and a repair", books)

		left := func() (ids []string) {
			storetest.Must(t, p.db.Dismissals(t.Context(), store.FailedQuery{}, func(d store.Dismissal) error {
				ids = append(ids, d.ID+" "+d.Client+" "+d.By)
				return nil
			}))
			return ids
		}
		want(t, "listed", len(left()), 2)
		pruned, err := p.db.Prune(t.Context(), store.Expiry{Place: store.Dismissed(), Before: time.Now().Add(time.Minute)}, 1)
		storetest.Must(t, err)
		want(t, "pruned", pruned.Deleted, 1)
		wantWords(t, left(), " pump night-shift")
		p.purge(purge.Scope{Tenant: "1", Device: "pump"})
		want(t, "after a purge", left(), nil)
		want(t, "messages by the status", p.db.Status().Messages, 0)
	})
}

func TestARecordThatIsStoredUnderTwoRulesIsNamed(t *testing.T) {
	p := onSQLite(t)
	p.publish(p.a, reading(1))
	p.drain()
	p.setRule("/msgId", "/ts")
	first, inspector := p.db.Stored(store.Query{})[0], dedupe.Inspector{Routes: p.Config.Routes}
	arrival := first.Arrival()
	arrival.Properties = arrival.Properties[1:] // without the i that was read from the payload
	p.db.Put(inspector.Document(arrival))
	audited, _ := p.audit(Options{})
	verified, _ := p.verify(false)
	for _, report := range []Report{audited, verified} {
		wantWords(t, report.Err(), "offset 0 of broker a is stored twice")
	}
}

func TestRetentionUnderChangedRules(t *testing.T) {
	p := onSQLite(t)
	p.publish(p.a, message(`{"i":1,"c":1790000000}`), message(`{"msgId":"m","ts":1790000000}`))
	p.drain()
	p.setRule("/msgId", "/ts")
	p.db.Expire(time.Now().Add(time.Hour))
	p.db.Tamper(`DELETE FROM failed`, nil)

	// The first was stored, although today's rule would fail it.
	p.Config.Store.Keep = time.Nanosecond
	p.wantSums("with a keep", Sums{Removed: 2})
	// The second failed, unless a retry has stored it and it is lost.
	p.Config.Store.Keep, p.Config.Store.KeepFailed = 0, time.Nanosecond
	p.wantSums("with a keep_failed", Sums{Removed: 1, PossiblyRemoved: 1})
}

package storetest

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func TestMessageComesBackAsItWentIn(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		full := Message(0)
		full.Payload = []byte(`{"a": [1, "é"]}`)
		full.CreatedNanos, full.HasCreated = -1, true
		full.Version, full.Encoding, full.ContentType, full.Client = "1.0", "identity", "application/json", "pump"
		full.Properties = []store.Property{{Name: "$a.b", Value: "<'\x00"}, {Name: "$a.b"}}
		full.ResponseTopic, full.CorrelationData, full.PayloadFormat = "r", []byte{0, 1}, 1
		full.Source, full.BodyOmitted = store.Source{Broker: "a", Log: "00000000000000ff"}, "why"
		var err error
		full.EncodedBody, err = db.EncodeBody(full.Payload)
		Must(t, err)
		bare := Keyed(store.Message{Topic: "t", ReceivedAt: full.ReceivedAt, HasCreated: true})

		before := boundary()
		db.Put(full)
		boundary()
		db.Put(bare)
		got := db.Stored(store.Query{})
		if got[0].StoredAt.Before(before) || got[0].StoredAt.After(time.Now()) {
			t.Errorf("stored at %s, which is not just after %s", got[0].StoredAt, before)
		}
		full.StoredAt, full.EncodedBody, full.Body = got[0].StoredAt, nil, []byte(`{"a":[1,"é"]}`)
		bare.StoredAt, bare.Payload = got[1].StoredAt, got[1].Payload[:0]
		want(t, "the messages", got, []store.Message{full, bare})
	})
}

func TestEachMessageGetsItsOwnOutcome(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		db.Put(Message(0))
		db.Refuse("bad")
		other, bad := Message(0), Message(2)
		other.Payload, bad.Topic = []byte("other"), "bad"
		outcomes, err := db.Insert(t.Context(), []store.Message{other, Message(1), bad, Message(1), Message(3)})
		Must(t, err)
		if !errors.Is(outcomes[2].Refused, store.ErrRefused) {
			t.Errorf("the refused message got %+v", outcomes[2])
		}
		outcomes[2].Refused = nil
		want(t, "the outcomes", outcomes, []store.Outcome{{Taken: true}, {}, {}, {Taken: true}, {}})
		db.WantCounts(store.Counts{Messages: 3})
		want(t, "the quick count", db.Status().Messages, 3)
		want(t, "the first copy", db.Stored(store.Query{Tenant: "1", ID: ID(0)})[0].Payload, Message(0).Payload)
	})
}

func TestOutcomesAndLookupsSpanManyCommands(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		messages := Messages(0, 1300)
		for _, i := range []int{3, 4, 5} {
			messages[i].Payload = bytes.Repeat([]byte{byte(i)}, 6<<20)
		}
		db.Put(messages[5], messages[1299])
		outcomes, err := db.Insert(t.Context(), messages)
		Must(t, err)
		unseen := map[store.Key][]byte{}
		keys := []store.Key{Message(9999).Key}
		for i, m := range messages {
			want(t, "the outcome of "+m.ID, outcomes[i], store.Outcome{Taken: i == 5 || i == 1299})
			unseen[m.Key], keys = m.Payload, append(keys, m.Key)
		}
		Must(t, db.Lookup(t.Context(), keys, func(c store.Copy) {
			if !bytes.Equal(c.Payload, unseen[c.Key]) || c.Topic != messages[0].Topic {
				t.Errorf("the copy of %s is wrong or repeated", c.Key)
			}
			delete(unseen, c.Key)
		}))
		want(t, "messages not found", len(unseen), 0)
	})
}

func TestNothingToDoIsNoError(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		ctx := t.Context()
		db.Put()
		Must(t, errors.Join(db.Lookup(ctx, nil, nil), db.AddFailures(ctx, nil), db.UpdateFailures(ctx, nil), db.DeleteFailures(ctx, nil)))
		db.WantCounts(store.Counts{})
	})
}

func failures(raws ...store.Raw) (all []store.Failure) {
	batch := Batch(raws...)
	for i := range raws {
		all = append(all, store.Failure{Arrival: batch.Arrival(i), Tenant: "1", ID: ID(i), Reason: store.ReasonBadCreated, Detail: "why", Attempts: 1})
	}
	return all
}

func TestFailureIsKeptWholeOnceAndChangedInPlace(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		ctx := t.Context()
		raw := Raw(0)
		raw.ContentType, raw.ResponseTopic, raw.CorrelationData, raw.PayloadFormat, raw.OriginalSize = "a/b", "r", []byte{1}, 1, 99
		raw.Properties = append(raw.Properties, store.Property{Name: "_j", Value: "00000000000000ff"},
			store.Property{Name: "_o", Value: "7"}, store.Property{Name: "_c", Value: "pump"})
		entries := failures(raw, Raw(1))
		Must(t, db.AddFailures(ctx, entries))
		Must(t, db.AddFailures(ctx, entries))
		db.WantCounts(store.Counts{Failed: 2})

		entry := entries[0]
		got := db.Failures(store.FailedQuery{Position: entry.Position})
		entry.FailedAt = got[0].FailedAt
		want(t, "the entry", got, []store.Failure{entry})

		boundary()
		entry.Tenant, entry.ID, entry.Reason, entry.Detail = "2", "", store.ReasonBadID, "$new"
		Must(t, db.DeleteFailures(ctx, []store.Position{entries[1].Position}))
		Must(t, db.UpdateFailures(ctx, []store.Failure{entry, entries[1]}))
		entry.Attempts++
		want(t, "failed after the update", db.Failures(store.FailedQuery{}), []store.Failure{entry})
		want(t, "entries with the old reason", len(db.Failures(store.FailedQuery{Reason: store.ReasonBadCreated})), 0)
		want(t, "entries with the new reason", len(db.Failures(store.FailedQuery{Reason: store.ReasonBadID, Query: store.Query{Tenant: "2"}})), 1)
	})
}

func TestPruningTakesOnlyWhatIsOldAndNoMoreThanAsked(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		db.Put(Messages(0, 5)...)
		Must(t, db.AddFailures(t.Context(), failures(Raws(0, 5)...)))
		cut := boundary()
		db.Put(Message(5))
		Must(t, db.AddFailures(t.Context(), failures(Raw(5))))
		for _, step := range []int{3, 2, 0} {
			messages, err := db.Prune(t.Context(), store.Expiry{Place: store.Shared(), Before: cut}, 3)
			entries, failedErr := db.Prune(t.Context(), store.Expiry{Before: cut}, 3)
			Must(t, errors.Join(err, failedErr))
			want(t, "pruned", []int{messages.Deleted, entries.Deleted}, []int{step, step})
		}
		want(t, "what is left", ids(db.Stored(store.Query{})), []string{ID(5)})
		stats := db.Status()
		want(t, "the quick counts", []int64{stats.Messages, stats.Failed}, []int64{1, 1})
	})
}

func TestStoreOfANewerReleaseIsRefusedByName(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		Must(t, db.Check(t.Context()))
		db.Tamper(`PRAGMA user_version = 7`, bson.D{{Key: "findAndModify", Value: "meta"},
			{Key: "query", Value: bson.M{"_id": "schema"}}, {Key: "update", Value: bson.M{"version": 7}}})
		later := Open(t, db.URL)
		_, statsErr := later.Stats(t.Context())
		for _, err := range []error{db.Check(t.Context()), later.Check(t.Context()), later.Enqueue(t.Context(), Batch(Raw(0))), statsErr} {
			wantWords(t, err, "schema version 7, from a newer release")
			want(t, "permanent", store.IsPermanent(err), true)
		}
	})
}

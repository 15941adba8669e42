package storetest

import (
	"bytes"
	"errors"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const long = time.Hour

func claim(t *testing.T, db *Database, term time.Duration) *store.Lease {
	t.Helper()
	lease, err := db.Claim(t.Context(), "$worker", term)
	Must(t, err)
	return lease
}

func claimExpired(t *testing.T, db *Database) *store.Lease {
	t.Helper()
	lease, err := db.ClaimExpired(t.Context(), "heartbeat", long)
	Must(t, err)
	return lease
}

func TestBatchComesBackAsItWentIn(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		whole := Batch(Raw(0), store.Raw{Topic: "empty"}, store.Raw{
			Topic: "not \xff UTF-8", Payload: []byte{0, 255}, ContentType: "a/b", ResponseTopic: "r", CorrelationData: []byte{1}, PayloadFormat: 1,
			Properties: []store.Property{{Name: "$a.b", Value: "\x00"}, {Name: "$a.b"}},
		})
		whole.External, whole.Attempts = true, 3
		for _, batch := range []store.Batch{whole, whole.Part(1, 3)} {
			db.Add(batch)
			want(t, "the batch", claim(t, db, long).Batch, batch)
		}
	})
}

func TestRepeatedEnqueueAddsNothingAndKeepsTheLease(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		batch := Batch(Raws(0, 3)...)
		db.Add(batch)
		lease := claim(t, db, long)
		db.Add(batch)
		db.WantCounts(store.Counts{Inbox: 3})
		want(t, "a second claim", claim(t, db, long), nil)
		Must(t, db.Complete(t.Context(), lease, 2))
		db.WantCounts(store.Counts{})
		want(t, "duplicates", db.Status().Duplicates, 2)
	})
}

func TestOldestBatchGoesFirstAndDatesTheBacklog(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		want(t, "an empty backlog", db.Status().Inbox, store.Backlog{})
		reachedBroker := time.Unix(1700000000, 0).UTC()
		late := Raw(2)
		late.Properties = append(late.Properties, store.Property{Name: "_r", Value: strconv.FormatInt(reachedBroker.UnixNano(), 10)})
		first, second, oldest := Batch(Raw(0)), Batch(Raw(1)), Batch(Raw(3), late)
		db.Add(second, first, oldest)
		for _, batch := range []store.Batch{oldest, first, second} {
			want(t, "the next batch", claim(t, db, long).ID, batch.ID)
		}
		want(t, "the backlog", db.Status().Inbox, store.Backlog{Batches: 3, Messages: 4, Oldest: reachedBroker})
	})
}

func TestLeaseThatPassedOnChangesNothing(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		ctx := t.Context()
		db.Add(Batch(Raw(0)))
		stale := claim(t, db, 0)
		want(t, "a claim of an expired lease by dedupe", claim(t, db, long), nil)
		fresh := claimExpired(t, db)
		for name, err := range map[string]error{
			"Renew": db.Renew(ctx, stale, 0), "Release": db.Release(ctx, stale, 0),
			"Abandon": db.Abandon(ctx, stale, "x"), "Complete": db.Complete(ctx, stale, 5),
		} {
			if !errors.Is(err, store.ErrLeaseLost) {
				t.Errorf("%s gave %v", name, err)
			}
		}
		want(t, "an expired lease", claimExpired(t, db), nil)
		want(t, "duplicates", db.Status().Duplicates, 0)
		Must(t, db.Complete(ctx, fresh, 0))
	})
}

func TestRenewReleaseAndAbandon(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		ctx := t.Context()
		db.Add(Batch(Raw(0)))
		lease := claim(t, db, 0)
		Must(t, db.Renew(ctx, lease, long))
		want(t, "a renewed lease as expired", claimExpired(t, db), nil)

		Must(t, db.Abandon(ctx, lease, "$cause"))
		want(t, "renewing after Abandon", db.Renew(ctx, lease, long), store.ErrLeaseLost)
		lease = claimExpired(t, db)
		want(t, "the cause", lease.Cause, "$cause")

		lease.Attempts = 4
		Must(t, db.Release(ctx, lease, 0))
		want(t, "a released batch as expired", claimExpired(t, db), nil)
		lease = claim(t, db, long)
		want(t, "the attempts", lease.Attempts, 4)
		want(t, "the cause after a release", lease.Cause, "")

		Must(t, db.Release(ctx, lease, long))
		behind := Batch(Raw(1))
		db.Add(behind)
		want(t, "the batch behind a delayed one", claim(t, db, long).ID, behind.ID)
		want(t, "a delayed batch", claim(t, db, long), nil)
	})
}

func TestRivalsSetUpTogetherAndNeverShareABatch(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		const rivals, each = 4, 15
		claimed := make(chan store.BatchID, 2*rivals*each)
		var running sync.WaitGroup
		for range rivals {
			rival := Open(t, db.URL)
			running.Go(func() {
				for range each {
					err := rival.Enqueue(t.Context(), Batch(Raw(0)))
					lease, claimErr := rival.Claim(t.Context(), "w", long)
					if err != nil || claimErr != nil {
						t.Error(err, claimErr)
					} else if lease != nil {
						claimed <- lease.ID
					}
				}
			})
		}
		running.Wait()
		for lease := claim(t, db, long); lease != nil && len(claimed) < cap(claimed); lease = claim(t, db, long) {
			claimed <- lease.ID
		}
		close(claimed)
		want(t, "claims", len(claimed), rivals*each)
		distinct := map[store.BatchID]bool{}
		for id := range claimed {
			distinct[id] = true
		}
		want(t, "distinct batches", len(distinct), rivals*each)
	})
}

func TestLargestBatchFits(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		sized := func(size int) store.Raw {
			raw := store.Raw{Topic: "t"}
			raw.Payload = bytes.Repeat([]byte{7}, size-raw.Size())
			return raw
		}
		batch := Batch(sized(store.MaxBatchBytes-1), sized(store.MaxMessageBytes))
		db.Add(batch)
		if got := claim(t, db, long).Messages; !bytes.Equal(got[1].Payload, batch.Messages[1].Payload) {
			t.Errorf("the largest message came back with %d bytes", len(got[1].Payload))
		}
	})
}

func TestDamagedBatchIsLeasedWithItsCause(t *testing.T) {
	Each(t, func(t *testing.T, db *Database) {
		db.Add(Batch(Raw(0)))
		db.DamageInbox()
		wantWords(t, claim(t, db, long).Unreadable, "damaged")
	})
}

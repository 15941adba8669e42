//go:build long

package group_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/store/storeurl"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func (r *rig) backend() group.Backend {
	backend, err := storeurl.OpenGroup(r.t.Context(), r.Store, billing)
	storetest.Must(r.t, err)
	return backend
}

// record returns the fields of the group's record, and a function that saves them.
func (r *rig) record() (fields map[string]any, save func()) {
	saved, _, err := r.backend().LoadRecord(r.t.Context())
	storetest.Must(r.t, err)
	storetest.Must(r.t, json.Unmarshal([]byte(saved.Text), &fields))
	return fields, func() {
		text, _ := json.Marshal(fields)
		if done, err := r.backend().SaveRecord(r.t.Context(), saved.Revision, group.SavedRecord{Revision: "edited", Text: string(text)}); !done {
			r.t.Fatalf("the record was not saved: %v", err)
		}
	}
}

func (r *rig) countMarks(scope any, messages ...store.Message) int {
	var sought []group.Mark
	for _, m := range messages {
		sought = append(sought, group.ArrivalOf(m))
	}
	found, err := r.backend().FindMarks(r.t.Context(), group.Scope(scope.(string)), sought)
	storetest.Must(r.t, err)
	return len(found)
}

// countClaims claims the keys that are free.
func (r *rig) countClaims(scope any, messages ...store.Message) int {
	var claims []group.Claim
	for _, m := range messages {
		claims = append(claims, group.Claim{Key: m.Key, Mark: group.ArrivalOf(m)})
	}
	earlier, err := r.backend().Claim(r.t.Context(), group.Scope(scope.(string)), claims)
	storetest.Must(r.t, err)
	return len(earlier)
}

func TestLongOldMarksGoAndTheirMessagesStillTakeEffectOnce(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		const day = 24 * time.Hour
		aged := func(n int, age time.Duration) store.Message {
			m := reading("1", "pump", n)
			m.ReceivedAt = m.ReceivedAt.Add(-age)
			return m
		}
		restored, replayed, recent := aged(0, 50*day), aged(1, 50*day), aged(2, 29*day)
		r.Put(restored, replayed)
		_, stop := r.start(group.Options{}, nil)
		r.want(0, 1)
		r.Put(recent)
		r.want(0, 1, 2) // a young group takes a history of any age
		r.awaitCaughtUp()
		stop()

		record, save := r.record()
		record["marksBegan"] = time.Now().Add(-60 * day)
		save()
		_, stop = r.start(group.Options{}, nil)
		testenv.Eventually(t, "the old marks to go", func() bool { return r.countMarks(record["marks"], restored, replayed) == 0 })
		stop()
		if r.countMarks(record["marks"], recent) != 1 || r.countClaims(record["marks"], recent) != 1 || r.countClaims(record["marks"], restored) != 0 {
			t.Error("a mark or a claim of 29 days has gone, or a claim of 50 days has stayed")
		}

		// A restore keeps storedAt, and a replay does not.
		r.replace(replayed, replayed)
		r.replace(recent, recent)
		r.Tamper(`UPDATE messages SET storedAt = receivedAt WHERE id = '`+restored.ID+`'`, bson.D{{Key: "update", Value: "messages"}, {Key: "updates", Value: bson.A{
			bson.M{"q": bson.M{"id": restored.ID}, "u": bson.M{"$set": bson.M{"storedAt": restored.ReceivedAt}}},
		}}})
		r.request(store.GroupRequest{Kind: store.RequestReset})
		r.start(group.Options{}, nil)
		r.awaitCaughtUp()
		if note := r.awaitSetAside(1)[0]; note.ID != replayed.ID || !strings.Contains(note.Error, "may have taken effect already") {
			t.Errorf("set aside: %+v", note)
		}
		r.want(0, 1, 2)
	})
}

func TestLongAResetThatForgetsDeletesTheOldMarks(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		messages := readings(0, 1500)
		r.Put(messages...)
		r.start(group.Options{}, nil)
		r.awaitCaughtUp()
		before, _ := r.record()
		if count := r.countMarks(before["marks"], messages...); count != len(messages) {
			t.Fatalf("%d marks", count)
		}
		r.request(store.GroupRequest{Kind: store.RequestReset, Forget: true, Since: time.Now().Add(time.Hour)})
		testenv.Eventually(t, "the old marks to go", func() bool {
			after, _ := r.record()
			return r.countMarks(before["marks"], messages...) == 0 && after["discarded"] == nil
		})
		if count := r.countClaims(before["marks"], messages...); count != 0 {
			t.Errorf("%d claims have stayed", count)
		}
		r.want(span(0, 1500)...)
	})
}

func TestLongOthersTakeOverFromAHandlerThatNeverReturns(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.Put(readings(0, 100)...)
		hangs, release := make(chan struct{}), make(chan struct{})
		defer close(release)
		stuck, _ := r.start(group.Options{Timeout: 100 * time.Millisecond, MaxBatch: 100}, func(context.Context, []store.Message) error {
			select {
			case hangs <- struct{}{}:
			case <-release:
			}
			<-release
			return group.ErrNotNow
		})
		<-hangs
		r.start(group.Options{}, nil)
		r.want(span(0, 100)...)
		r.wantOrder()
		if err := stuck.Status().Err; err == nil || !strings.Contains(err.Error(), "has not returned") {
			t.Errorf("the stuck instance says %v", err)
		}
	})
}

func TestLongAMessageOnWhichTheHandlerHangsIsSetAsideWithinAMinute(t *testing.T) {
	t.Parallel()
	r := &rig{Database: storetest.New(t, "sqlite"), t: t}
	r.Put(readings(0, 3000)...)
	// The defaults, at a hundredth of their times. Each hang takes a whole time-out, so their number decides.
	hangs := 0
	r.start(group.Options{Timeout: group.DefaultTimeout / 100}.WithPauses(5*time.Millisecond, 250*time.Millisecond), func(ctx context.Context, batch []store.Message) error {
		if has(batch, 2500) {
			hangs++
			<-ctx.Done()
			return ctx.Err()
		}
		return nil
	})
	r.awaitSetAside(1)
	r.awaitCount(2999)
	if took := time.Duration(hangs) * group.DefaultTimeout; took >= time.Minute {
		t.Errorf("the handler hung %d times, which takes %s", hangs, took)
	}
}

func TestLongAPurgeReachesTheQueueAndWhatIsSetAside(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.Put(reading("1", "pump", 0), reading("1", "fan", 1))
		_, stop := r.start(group.Options{}, func(_ context.Context, batch []store.Message) error {
			if has(batch, 0) || has(batch, 1) {
				return errors.New("no")
			}
			return group.ErrNotNow
		})
		r.awaitSetAside(2)
		r.Put(reading("1", "pump", 2), reading("1", "fan", 3))
		r.awaitReport("messages in the queue", func(s store.GroupStatus) bool { return !s.WaitingSince.IsZero() })
		stop()
		before := time.Now().Add(time.Second).Truncate(time.Millisecond)
		storetest.Must(t, r.AddPurges(t.Context(), purge.Purge{Scope: purge.Scope{Tenant: "1", Device: "pump"}, Before: before, At: before}))
		r.start(group.Options{}, nil)
		if note := r.awaitSetAside(1)[0]; note.Client != "fan" {
			t.Errorf("what stays is %+v", note)
		}
		r.awaitCaughtUp()
		r.want(3)
	})
}

func TestLongABacklogStaysInTheStoreAndLargeMessagesPass(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		const count, size = 12, 10 << 20
		for n := range count {
			m := reading("1", "camera", n)
			m.Payload = append(m.Payload, make([]byte, size)...)
			r.Put(m)
		}
		_, stop := r.start(group.Options{}, func(context.Context, []store.Message) error { return group.ErrNotNow })
		weight := func() int {
			record, _ := r.record()
			queued, err := r.backend().Measure(t.Context(), group.Scope(record["queue"].(string)))
			storetest.Must(t, err)
			return queued.Weight
		}
		r.awaitReport("a waiting message", func(s store.GroupStatus) bool { return !s.WaitingSince.IsZero() })
		testenv.Eventually(t, "a full queue", func() bool { return weight() >= 32<<20 })
		time.Sleep(time.Second) // in which a reader with no bound would go on
		stop()
		if full := weight(); full > 32<<20+size+1000 {
			t.Errorf("the queue has %d bytes", full)
		}
		r.start(group.Options{}, nil)
		r.awaitCaughtUp()
		if got := len(r.messages()); got != count {
			t.Errorf("%d messages were handled", got)
		}
	})
}

func TestLongASpoiltDocumentIsSetAsideAndOnlyItsRepairIsHandled(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		m := reading("1", "pump", 0)
		r.Put(m, reading("1", "pump", 1))
		r.Tamper(`UPDATE messages SET properties = '7' WHERE id = '`+m.ID+`'`,
			bson.D{{Key: "update", Value: "messages"}, {Key: "updates", Value: bson.A{bson.M{"q": bson.M{"id": m.ID}, "u": bson.M{"$set": bson.M{"properties": 7}}}}}})
		r.start(group.Options{}, nil)
		first := r.awaitSetAside(1)[0]
		if !strings.Contains(first.Error, "not as Holdfast wrote it") {
			t.Errorf("set aside: %+v", first)
		}
		r.want(1)
		r.replace(m, m)
		r.want(0, 1)
		r.request(store.GroupRequest{Kind: store.RequestRetry})
		r.awaitReport("it to be set aside again", func(s store.GroupStatus) bool { return s.SetAside == 1 && s.Latest[0].At.After(first.At) })
		r.want(0, 1)
	})
}

func TestLongAShortFaultOfTheHandlerSetsNothingAsideBehindABacklog(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		messages := readings(0, 3000)
		for i := range messages {
			messages[i].CorrelationData = make([]byte, 4000)
		}
		r.Put(messages...)
		failures := 0
		instance, _ := r.start(group.Options{}.WithPauses(500*time.Millisecond, time.Minute), func(context.Context, []store.Message) error {
			failures++
			if failures <= 60 {
				return errors.New("a blip")
			}
			return nil
		})
		r.awaitCaughtUp()
		if s := instance.Status(); s.TotalSetAside != 0 || s.TotalHandled != 3000 {
			t.Errorf("the status is %+v", s)
		}
		r.wantOrder()
	})
}

func TestLongAFloodOfFailingMessagesIsSetAsideUntriedAndCanBeRetried(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		const flood = group.EntriesInStep + 1000
		var messages []store.Message
		for n := range flood {
			messages = append(messages, reading("1", "pump", n))
			messages[n].CorrelationData = make([]byte, 4000)
		}
		r.Put(messages...)
		r.Put(reading("1", "pump", flood), reading("1", "fan", flood+1))
		var isMended atomic.Bool
		instance, _ := r.start(group.Options{}.WithPauses(time.Second, 3*time.Second), func(_ context.Context, batch []store.Message) error {
			if numberOf(batch[0]) < flood && !isMended.Load() {
				return errors.New("no")
			}
			return nil
		})
		r.awaitCaughtUp()
		if s := instance.Status(); s.TotalSetAside < flood || s.TotalHandled == 0 || s.TotalFailures > flood {
			t.Errorf("the status is %+v", s)
		}
		isMended.Store(true)
		r.request(store.GroupRequest{Kind: store.RequestRetry})
		r.want(span(0, flood+2)...)
	})
}

func TestLongInstancesShareTheChunksThatWereQueuedForOne(t *testing.T) {
	each(t, func(_ *testing.T, r *rig) {
		var isOpen atomic.Bool
		gate := func(context.Context, []store.Message) error {
			if isOpen.Load() {
				return nil
			}
			return group.ErrNotNow
		}
		r.Put(readings(0, 400)...)
		r.start(group.Options{}, gate)
		r.awaitReport("messages in the queue", func(s store.GroupStatus) bool { return !s.WaitingSince.IsZero() })
		r.start(group.Options{}, gate)
		last, _ := r.start(group.Options{}, gate)
		r.awaitReport("even shares", func(s store.GroupStatus) bool {
			return len(s.Instances) == 3 && s.Instances[1].Partitions == 21 && s.Instances[2].Partitions == 21
		})
		r.Put(readings(400, 440)...)
		isOpen.Store(true)
		r.awaitCaughtUp()
		r.want(span(0, 440)...)
		r.wantOrder()
		if s := last.Status(); s.TotalHandled < 50 || s.TotalSkipped > 0 {
			r.t.Errorf("the last instance has the status %+v", s)
		}
	})
}

func TestLongBatchesShrinkAfterATimeOut(t *testing.T) {
	t.Parallel()
	r := &rig{Database: storetest.New(t, "sqlite"), t: t}
	r.Put(readings(0, 200)...)
	timeOuts := 0
	r.start(group.Options{Timeout: 300 * time.Millisecond}, func(ctx context.Context, batch []store.Message) error {
		if len(batch) > 20 {
			timeOuts++
			<-ctx.Done()
			return ctx.Err()
		}
		time.Sleep(time.Duration(len(batch)) * 15 * time.Millisecond)
		return nil
	})
	r.want(span(0, 200)...)
	if timeOuts != 1 {
		t.Errorf("the handler timed out %d times", timeOuts)
	}
}

func TestLongAMessageOnWhichTheHandlerOutlastsTheLeaseIsSetAside(t *testing.T) {
	t.Parallel()
	r := &rig{Database: storetest.New(t, "sqlite"), t: t}
	r.Put(reading("1", "pump", 0), reading("1", "pump", 1))
	deaf := func(_ context.Context, batch []store.Message) error {
		if has(batch, 0) {
			time.Sleep(5 * time.Second)
			return errors.New("no answer")
		}
		return nil
	}
	for range 2 {
		r.start(group.Options{Timeout: 100 * time.Millisecond}.WithPauses(time.Millisecond, time.Second), deaf)
	}
	r.awaitSetAside(1)
	r.want(1)
}

func TestLongARestoreOfTheStateDoesNotRepeatAReset(t *testing.T) {
	t.Parallel()
	r := &rig{Database: storetest.New(t, "mongo"), t: t}
	r.Put(readings(0, 2)...)
	_, stop := r.start(group.Options{}, nil)
	r.awaitCaughtUp()
	stop()
	backup, _ := r.record()
	r.request(store.GroupRequest{Kind: store.RequestReset, Forget: true})
	_, stop = r.start(group.Options{}.WithoutCleaning(), nil)
	r.awaitCaughtUp()
	r.want(0, 1, 0, 1)
	stop()

	record, save := r.record()
	clear(record)
	maps.Copy(record, backup)
	save()
	r.Put(readings(2, 3)...)
	r.start(group.Options{}, nil)
	r.awaitCaughtUp()
	r.want(0, 1, 0, 1, 2)
}

func TestLongStateThatIsLostWithTheStoreKeepsItsStart(t *testing.T) {
	t.Parallel()
	r := &rig{Database: storetest.New(t, "mongo"), t: t}
	early := reading("1", "pump", 0)
	early.ReceivedAt = early.ReceivedAt.Add(-time.Second)
	r.Put(early)
	_, stop := r.start(group.Options{StartAtEnd: true}, nil)
	r.awaitCaughtUp()
	stop()
	r.Put(reading("1", "pump", 1))
	for _, collection := range stateCollections {
		r.Tamper("", bson.D{{Key: "drop", Value: "holdfast:" + collection}})
	}
	r.start(group.Options{StartAt: time.Now()}, nil)
	r.want(1)
}

func TestLongAnInstanceEndsWhenItsSQLiteFileIsReplaced(t *testing.T) {
	t.Parallel()
	r := &rig{Database: storetest.New(t, "sqlite"), t: t}
	path, _ := config.SQLitePath(r.URL)
	r.Put(reading("1", "pump", 0))
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := r.instance(group.Options{}, func(context.Context, []store.Message) error {
		return errors.Join(os.Rename(path, path+".before"), os.WriteFile(path, nil, 0o600))
	}).Run(ctx)
	if err == nil || !strings.Contains(err.Error(), "once the store is restored") {
		t.Errorf("the instance ends with %v", err)
	}
}

package group_test

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestOldAndNewMessagesAreHandledOnceAndInOrder(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.Put(readings(0, 300)...)
		_, stop := r.start(group.Options{}, nil)
		r.Put(readings(300, 400)...)
		r.want(span(0, 400)...)
		stop()
		if report := r.Groups()[0]; len(report.Instances) != 0 || report.ReadThrough.IsZero() {
			t.Errorf("a group that has stopped reports %+v", report)
		}

		r.Put(readings(400, 500)...)
		r.request(store.GroupRequest{Kind: store.RequestReset})
		again, _ := r.start(group.Options{}, nil)
		r.want(span(0, 500)...)
		r.wantOrder()
		testenv.Eventually(t, "the first 400 to be skipped", func() bool { return again.Status().TotalSkipped >= 400 })

		r.request(store.GroupRequest{Kind: store.RequestReset, Forget: true})
		r.want(append(span(0, 500), span(0, 500)...)...)
	})
}

func TestAMessageComesWithEveryField(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		m := reading("1", "pump", 1)
		m.CreatedNanos, m.HasCreated, m.Version, m.Encoding, m.ContentType = 1790000000_123456789, true, "1.2.3", "json", "application/json"
		m.Properties = []store.Property{{Name: "b", Value: "2"}, {Name: "a", Value: ""}}
		m.ResponseTopic, m.CorrelationData, m.PayloadFormat = "1/app/replies", []byte{0, 255}, 1
		r.Put(m)
		r.start(group.Options{}, nil)
		r.want(1)
		if got, want := r.messages()[0], r.Stored(store.Query{})[0]; !reflect.DeepEqual(got, want) {
			t.Errorf("the handler got\n%+v\nand the store has\n%+v", got, want)
		}
	})
}

func TestInstancesShareDevicesAndHandThemOver(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		var busy sync.Map
		alone := func(_ context.Context, batch []store.Message) error {
			own := new(int)
			for _, m := range batch {
				if holder, _ := busy.LoadOrStore(m.Client, own); holder != own {
					t.Errorf("two instances have %s at once", m.Client)
				}
				defer busy.CompareAndDelete(m.Client, own)
			}
			time.Sleep(20 * time.Millisecond) // a batch under way meets each hand-over
			return nil
		}
		stored := 0
		flowUntil := func(what string, reached func() bool) {
			testenv.Eventually(t, what, func() bool {
				r.Put(readings(stored, stored+40)...)
				stored += 40
				return reached()
			})
		}
		first, stopFirst := r.start(group.Options{}, alone)
		flowUntil("one instance to have all", func() bool { return first.Status().Partitions == 64 })
		second, _ := r.start(group.Options{}, alone)
		third, _ := r.start(group.Options{}, alone)
		flowUntil("even shares", func() bool {
			a, b, c := first.Status(), second.Status(), third.Status()
			return a.Partitions == 22 && b.Partitions == 21 && c.Partitions == 21 && min(b.TotalHandled, c.TotalHandled) > 0
		})
		r.awaitReport("three instances", func(s store.GroupStatus) bool { return len(s.Running()) == 3 })
		stopFirst()
		flowUntil("two instances to have all", func() bool { return second.Status().Partitions == 32 && third.Status().Partitions == 32 })
		r.want(span(0, stored)...)
		r.wantOrder()
	})
}

func TestAFailingMessageIsSetAsideAndCanBeRetriedOrDismissed(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		var mended sync.Map
		r.Put(readings(0, 200)...)
		instance, _ := r.start(group.Options{}, func(_ context.Context, batch []store.Message) error {
			if _, isMended := mended.Load(50); has(batch, 50) && !isMended {
				panic("no such meter")
			}
			if has(batch, 77) {
				return errors.New("no tariff\xff")
			}
			return nil
		})
		others := append(append(span(0, 50), span(51, 77)...), span(78, 200)...)
		r.want(others...)
		r.wantOrder()
		errorOf := map[string]string{}
		for _, note := range r.awaitSetAside(2) {
			errorOf[note.ID] = note.Error
			if note.Attempts != 5 || note.Topic == "" || note.At.IsZero() {
				t.Errorf("the note is %+v", note)
			}
		}
		if !strings.Contains(errorOf[storetest.ID(50)], "panic: no such meter") || !strings.Contains(errorOf[storetest.ID(77)], "no tariff?") {
			t.Errorf("the errors are %q", errorOf)
		}

		// The entry has its own copy of the message.
		r.Expire(time.Now().Add(time.Hour))
		mended.Store(50, true)
		r.request(store.GroupRequest{Kind: store.RequestRetry})
		r.want(append(others, 50)...)
		r.awaitReport("the second failure", func(s store.GroupStatus) bool { return s.SetAside == 1 && s.Latest[0].Attempts == 10 })

		r.request(store.GroupRequest{Kind: store.RequestDismiss, Key: reading("1", "", 50).Key.String()})
		r.awaitCaughtUp()
		r.request(store.GroupRequest{Kind: store.RequestDismiss, Key: r.awaitSetAside(1)[0].Key})
		r.awaitSetAside(0)
		if s := instance.Status(); s.TotalHandled != 199 || s.TotalSetAside != 3 || s.TotalFailures < 15 || s.Err != nil {
			t.Errorf("the status is %+v", s)
		}
	})
}

func TestAFailingMessageHoldsUpOnlyItsOwnDevice(t *testing.T) {
	each(t, func(_ *testing.T, r *rig) {
		r.Put(reading("1", "pump", 0), reading("1", "pump", 1), reading("1", "fan", 2))
		r.start(group.Options{}.WithPauses(time.Hour, 2*time.Hour), func(_ context.Context, batch []store.Message) error {
			if has(batch, 0) {
				return errors.New("no")
			}
			return nil
		})
		r.want(2)
		r.Put(reading("1", "pump", 3), reading("1", "fan", 4))
		r.want(2, 4)
	})
}

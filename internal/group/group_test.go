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

func TestAGroupHasOneSelection(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		put := func(n int) {
			r.Put(reading("1", "pump", n), reading("2", "pump", n+1), reading("2", "fan", n+2), reading("3", "pump", n+3))
		}
		put(0)
		_, stop := r.start(group.Options{Selection: store.Selection{Tenants: []string{"2", "1"}, Topic: "+/pump/#"}}, nil)
		r.want(0, 1)
		_, stopSame := r.start(group.Options{Selection: store.Selection{Tenants: []string{"1", "2", "1"}, Topic: "+/pump/#"}}, nil)
		put(10)
		r.want(0, 1, 10, 11)

		err := r.instance(group.Options{}, nil).Run(t.Context())
		for _, words := range []string{`selects the tenants 1, 2 and the topics "+/pump/#"`, "all tenants and all topics", "holdfast processors reset billing"} {
			if err == nil || !strings.Contains(err.Error(), words) {
				t.Errorf("an instance with another selection ends with %v, without %q", err, words)
			}
		}
		r.awaitReport("two instances", func(s store.GroupStatus) bool { return len(s.Running()) == 2 })
		stop()
		stopSame()
		r.request(store.GroupRequest{Kind: store.RequestReset, KeepStart: true})
		r.start(group.Options{}, nil)
		r.want(0, 1, 2, 3, 10, 11, 12, 13)
	})
}

func TestTheStartGoesByArrivalAndHoldsForMessagesThatComeAgain(t *testing.T) {
	at := func(n int, age time.Duration) store.Message {
		m := reading("1", "pump", n)
		m.ReceivedAt = m.ReceivedAt.Add(-age)
		return m
	}
	t.Run("Time", func(t *testing.T) {
		each(t, func(_ *testing.T, r *rig) {
			r.Put(at(0, 2*time.Hour), at(1, 30*time.Minute))
			r.start(group.Options{StartAt: time.Now().Add(-time.Hour)}, nil)
			r.want(1)
			r.replace(at(0, 0), at(0, 2*time.Hour), at(2, 0))
			r.want(1, 2)
		})
	})
	t.Run("End", func(t *testing.T) {
		each(t, func(_ *testing.T, r *rig) {
			r.Put(at(0, time.Second))
			_, stop := r.start(group.Options{StartAtEnd: true}, nil)
			r.awaitReport("a report", func(store.GroupStatus) bool { return true })
			stop()
			r.Put(at(1, 0))
			r.start(group.Options{StartAtEnd: true}, nil)
			r.want(1)
		})
	})
}

func TestAMessageIsKnownByItsKeyOrByItsArrival(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		original := readings(0, 4)
		r.Put(original...)
		r.start(group.Options{}, nil)
		r.want(0, 1, 2, 3)

		otherCopy := original[0]
		otherCopy.Source, otherCopy.ReceivedAt = store.Source{Broker: "b", Log: "00000000000000bb"}, time.Now().Add(time.Second)
		r.replace(original[0], otherCopy)
		otherRule := original[1]
		otherRule.ID = storetest.ID(1001)
		r.replace(original[1], storetest.Keyed(otherRule))
		repaired := original[2]
		repaired.Payload = []byte("1002")
		r.replace(original[2], repaired)
		otherMessage := reading("1", original[3].Client, 1003)
		otherMessage.ID = original[3].ID
		r.replace(original[3], storetest.Keyed(otherMessage))

		if note := r.awaitSetAside(1)[0]; note.Key != original[3].Key.String() || !strings.Contains(note.Error, "another message has had this ID") {
			t.Errorf("set aside: %+v", note)
		}
		r.awaitCaughtUp()
		r.want(0, 1, 2, 3)

		// A retry of everything leaves out what may have taken effect.
		r.request(store.GroupRequest{Kind: store.RequestRetry})
		r.awaitCaughtUp()
		r.awaitCaughtUp()
		r.want(0, 1, 2, 3)
		r.request(store.GroupRequest{Kind: store.RequestRetry, Key: original[3].Key.String()})
		r.want(0, 1, 2, 3, 1003)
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

func TestASeriesOfFailingMessagesSharesOneWait(t *testing.T) {
	each(t, func(_ *testing.T, r *rig) {
		for n := range 60 {
			r.Put(reading("1", "pump", n))
		}
		// With a wait of its own, each would take 2 s.
		r.start(group.Options{}.WithPauses(2*time.Second, time.Second), func(_ context.Context, batch []store.Message) error {
			if len(batch) == 1 && has(batch, 59) {
				return nil
			}
			return errors.New("no")
		})
		r.want(59)
		r.awaitSetAside(59)
	})
}

func TestNotNowSetsNothingAside(t *testing.T) {
	each(t, func(t *testing.T, r *rig) {
		r.Put(readings(0, 1)...)
		refusals := 0
		sawProblem := make(chan struct{})
		instance, _ := r.start(group.Options{}.WithPauses(time.Millisecond, 0), func(context.Context, []store.Message) error {
			refusals++
			select {
			case <-sawProblem:
				if refusals > 8 {
					return nil
				}
			default:
			}
			return errors.Join(group.ErrNotNow, errors.New("the tariff service is away"))
		})
		r.awaitReport("the problem", func(s store.GroupStatus) bool {
			return len(s.Instances) == 1 && strings.Contains(s.Instances[0].Problem, "the tariff service is away") && !s.WaitingSince.IsZero()
		})
		close(sawProblem)
		r.want(0)
		if s := instance.Status(); s.TotalFailures+s.TotalSetAside != 0 {
			t.Errorf("the status is %+v", s)
		}
	})
}

func TestATenantIsFollowedToItsOwnPlaces(t *testing.T) {
	each(t, func(_ *testing.T, r *rig) {
		r.Put(reading("2", "pump", 0))
		r.Switch("2", store.Place{Collection: "first"})
		r.Alert().Put(reading("2", "pump", 1))
		_, stop := r.start(group.Options{}, nil)
		r.want(0, 1)
		r.Switch("2", store.Place{Collection: "second"})
		r.Alert().Put(reading("2", "pump", 2), reading("1", "pump", 3))
		r.want(0, 1, 2, 3)
		stop()
		r.Alert().Put(reading("2", "pump", 4))
		r.Switch("2", store.Place{Collection: "third"})
		r.Alert().Put(reading("2", "pump", 5))
		r.start(group.Options{}, nil)
		r.want(0, 1, 2, 3, 4, 5)
	})
}

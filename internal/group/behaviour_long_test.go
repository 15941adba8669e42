//go:build long

package group_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestLongAGroupHasOneSelection(t *testing.T) {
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

func TestLongTheStartGoesByArrivalAndHoldsForMessagesThatComeAgain(t *testing.T) {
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

func TestLongAMessageIsKnownByItsKeyOrByItsArrival(t *testing.T) {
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
		r.awaitSetAside(1)
		otherMessage.Source = store.Source{Broker: "b", Log: "00000000000000bb", Offset: 1}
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
		r.awaitSetAside(0)
		r.want(0, 1, 2, 3, 1003)

		// A message with no ID has its position for a key, and a repair gives it back its sender.
		altered := reading("1", "altered", 4)
		altered.ID = ""
		altered.Key = store.KeyOf(&altered, altered.Source.Position())
		r.Put(altered)
		r.want(0, 1, 2, 3, 1003, 4)
		repaired = altered
		repaired.Client = "pump"
		r.replace(altered, repaired)
		r.awaitCaughtUp()
		r.want(0, 1, 2, 3, 1003, 4)
	})
}

func TestLongASeriesOfFailingMessagesSharesOneWait(t *testing.T) {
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

func TestLongNotNowSetsNothingAside(t *testing.T) {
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

func TestLongATenantIsFollowedToItsOwnPlaces(t *testing.T) {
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

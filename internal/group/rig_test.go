package group_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/store/storeurl"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var billing = store.GroupID{Name: "billing"}

// rig runs instances of one group with no transaction, which both stores have, and records what they handle.
type rig struct {
	*storetest.Database
	t   *testing.T
	log storetest.Log

	mutex   sync.Mutex
	handled []store.Message
}

func each(t *testing.T, test func(*testing.T, *rig)) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		r := &rig{Database: db, t: t}
		storetest.Must(t, db.Check(t.Context()))
		t.Cleanup(func() {
			if t.Failed() {
				t.Log(r.log.String())
			}
		})
		test(t, r)
	})
}

// reading returns message n, from a device of a tenant.
func reading(tenant, device string, n int) store.Message {
	return storetest.Keyed(store.Message{
		Tenant: tenant, ID: storetest.ID(n), Client: device, Topic: tenant + "/" + device + "/telemetry", Payload: []byte(strconv.Itoa(n)),
		ReceivedAt: time.Now().UTC().Truncate(time.Millisecond), Source: store.Source{Broker: "a", Log: "00000000000000aa", Offset: uint64(n)},
	})
}

// readings returns the messages from first up to end, from 40 devices in turn.
func readings(first, end int) (all []store.Message) {
	for n := first; n < end; n++ {
		all = append(all, reading("1", fmt.Sprint("meter-", n%40), n))
	}
	return all
}

func numberOf(m store.Message) int {
	n, _ := strconv.Atoi(string(m.Payload))
	return n
}

func span(first, end int) (all []int) {
	for n := first; n < end; n++ {
		all = append(all, n)
	}
	return all
}

func has(batch []store.Message, n int) bool {
	return slices.ContainsFunc(batch, func(m store.Message) bool { return numberOf(m) == n })
}

// instance records the batches that check lets pass. Check may be nil.
func (r *rig) instance(options group.Options, check group.Handler) *group.Instance {
	r.t.Helper()
	backend, err := storeurl.OpenGroup(r.t.Context(), r.Store, billing)
	storetest.Must(r.t, err)
	if !options.IsHurried() {
		options = options.Hurried()
	}
	options.Backend, options.NoTransaction, options.Logger = backend, true, r.log.Logger()
	instance, err := group.New(options, func(ctx context.Context, batch []store.Message) error {
		if check != nil {
			if err := check(ctx, batch); err != nil {
				return err
			}
		}
		r.mutex.Lock()
		defer r.mutex.Unlock()
		r.handled = append(r.handled, batch...)
		return nil
	})
	storetest.Must(r.t, err)
	return instance
}

func (r *rig) start(options group.Options, check group.Handler) (_ *group.Instance, stop func()) {
	r.t.Helper()
	instance := r.instance(options, check)
	return instance, storetest.Start(r.t, instance.Run)
}

func (r *rig) messages() []store.Message {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.handled)
}

func (r *rig) awaitCount(count int) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprint(count, " handled messages"), func() bool { return len(r.messages()) >= count })
}

// want waits for so many messages, and checks that they are these, each as often as it is listed.
func (r *rig) want(numbers ...int) {
	r.t.Helper()
	r.awaitCount(len(numbers))
	var got []int
	for _, m := range r.messages() {
		got = append(got, numberOf(m))
	}
	slices.Sort(got)
	if want := slices.Sorted(slices.Values(numbers)); !slices.Equal(got, want) {
		r.t.Fatalf("handled %v, want %v", got, want)
	}
}

// wantOrder checks that each device's numbers have risen.
func (r *rig) wantOrder() {
	r.t.Helper()
	byDevice := map[string][]int{}
	for _, m := range r.messages() {
		byDevice[m.Client] = append(byDevice[m.Client], numberOf(m))
	}
	for numbers := range maps.Values(byDevice) {
		if !slices.IsSorted(numbers) {
			r.t.Errorf("a device's messages came as %v", numbers)
		}
	}
}

func (r *rig) awaitReport(what string, reached func(store.GroupStatus) bool) (report store.GroupStatus) {
	r.t.Helper()
	testenv.Eventually(r.t, what, func() bool {
		groups := r.Groups()
		if len(groups) != 1 {
			return false
		}
		report = groups[0]
		return reached(report)
	})
	return report
}

// awaitCaughtUp waits until the group has handled all that is stored now.
func (r *rig) awaitCaughtUp() store.GroupStatus {
	r.t.Helper()
	now := time.Now()
	return r.awaitReport("the group to catch up", func(s store.GroupStatus) bool { return s.ReadThrough.After(now) && s.WaitingSince.IsZero() })
}

func (r *rig) awaitSetAside(count int64) []store.SetAsideNote {
	r.t.Helper()
	return r.awaitReport(fmt.Sprint(count, " messages set aside"), func(s store.GroupStatus) bool { return s.SetAside == count }).Latest
}

func (r *rig) request(request store.GroupRequest) {
	r.t.Helper()
	_, err := r.AddGroupRequest(r.t.Context(), billing, request)
	storetest.Must(r.t, err)
}

// replace stores messages in the place of others, as a repair does.
func (r *rig) replace(old store.Message, messages ...store.Message) {
	r.t.Helper()
	_, err := r.Remove(r.t.Context(), store.Shared(), []store.Key{old.Key})
	storetest.Must(r.t, err)
	r.Put(messages...)
}

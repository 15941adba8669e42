package console

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestDevicesAreFilteredAndPaged(t *testing.T) {
	t.Parallel()
	r := newRig(t, commandsOn, nil)
	r.admin.get("devices").is(200, `"items":[]`)
	const odd = `<b>"%.*`
	seen := func(broker, tenant, name, role string, isOnline bool, quiet time.Duration) store.Device {
		at := time.Now().Add(-quiet).UnixNano()
		d := store.Device{DeviceID: store.DeviceID{Tenant: tenant, Name: name}}
		d.Merge(store.DeviceView{Run: presence.NewRun(broker, "1"), Sighting: presence.Sighting{
			Tenant: tenant, Name: name, Role: role, At: at, Online: isOnline, ConnectedAt: at, LastMessage: at, ClientID: "first",
		}})
		return d
	}
	pump := seen("b", "1", "pump", "device", true, 2*time.Hour)
	must(storetest.Open(t, r.Config.Store.URL).SwapDevices(t.Context(), []store.Device{
		seen("a", "1", odd, "device", true, 0), pump, seen("a", "2", "fan", "meter", false, 3*time.Hour),
	}))
	for filter, want := range map[string]string{
		"tenant=02": "fan", "search=UM": "pump", "search=" + url.QueryEscape(".*"): odd, "online=true": odd + " pump", "online=false": "fan",
		"broker=b": "pump", "role=meter": "fan", "silent=true": "pump", "silent=90m": "pump fan", "silent=90m&broker=a": "fan",
	} {
		r.admin.get("devices?"+filter).has("items.name", want)
	}
	next := r.admin.get("devices?limit=1").has("items.name", odd).has("more", "true").field("next")
	r.admin.get("devices?limit=2&cursor="+next).has("items.name", "pump fan").has("matched", "3").has("more", "false").has("next", "<nil>")
	r.admin.get("device?tenant=1&name=pump").has("broker", "b").has("silent", "true")
	r.admin.get("device?tenant=2&name=pump").is(404, "has connected")

	// Sessions and drops go by the name, whatever the client IDs.
	r.publish(r.device("b", "pump", "first"), "2/forbidden")
	r.publish(r.device("a", "pump", "second"), "2/forbidden")
	r.publish(r.device("a", "other", "pump"), "2/forbidden")
	r.admin.get("device/sessions?tenant=1&name=pump").has("items.clientId", "second first").has("more", "false")
	r.admin.get("device/sessions?tenant=2&name=pump").has("items", "")
	r.admin.get("drops?tenant=1&name=pump").has("items.clientId", "second first")
	r.admin.get("device/sessions?tenant=1&name=pump&limit=1").has("items.clientId", "second").has("more", "true")
	r.admin.get("device/messages?tenant=1&name=pump").has("items", "").has("problems", "")
}

// slowMessages has one device's messages among so many others that it takes a second to search an hour.
type slowMessages struct {
	storedAt []time.Time
	oldest   time.Time
	failure  error
}

func (s slowMessages) FindMessages(ctx context.Context, query store.Query, visit func(store.Message, paging.Point) error) error {
	if query.After != nil {
		query.Until = time.UnixMilli(query.After.Rank)
	}
	if query.Until.IsZero() {
		query.Until = time.Now()
	}
	if !store.Sleep(ctx, min(query.Until.Sub(query.Since), query.Until.Sub(s.oldest))/3600) {
		return ctx.Err()
	}
	found := slices.DeleteFunc(slices.Clone(s.storedAt), func(at time.Time) bool { return at.Before(query.Since) || !at.Before(query.Until) })
	for _, at := range slices.Backward(found[max(0, len(found)-query.Limit):]) {
		_ = visit(store.Message{StoredAt: at}, paging.Point{Rank: at.UnixMilli()})
	}
	return s.failure
}

func TestTheSearchForADevicesMessagesIsBounded(t *testing.T) {
	two := pageRequest{Request: paging.Request{Order: paging.Descending, Limit: 2}}
	const day = 24 * time.Hour
	for name, test := range map[string]struct {
		// These are ages.
		stored, want        []time.Duration
		oldest, lastMessage time.Duration
		isWhole, more       bool
	}{
		"a small store is searched whole": {stored: []time.Duration{time.Hour, time.Second}, want: []time.Duration{time.Second, time.Hour}, oldest: time.Hour, isWhole: true},
		"the latest are enough":           {stored: []time.Duration{time.Minute, 9 * time.Second, time.Second}, want: []time.Duration{time.Second, 9 * time.Second}, oldest: day, more: true},
		"what was found in time is kept":  {stored: []time.Duration{day, time.Minute}, want: []time.Duration{time.Minute}, oldest: day},
		"a silent device's are found":     {stored: []time.Duration{9 * day}, want: []time.Duration{9 * day}, oldest: 30 * day, lastMessage: 9 * day},
		"none in time is not none at all": {stored: []time.Duration{20 * day}, oldest: 30 * day, lastMessage: 9 * day},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			from := slowMessages{oldest: start.Add(-test.oldest)}
			for _, age := range test.stored {
				from.storedAt = append(from.storedAt, start.Add(-age))
			}
			found := must(searchMessages(t.Context(), from, store.Query{}, two, start.Add(-test.lastMessage)))
			var ages []time.Duration
			for _, m := range found.Items {
				ages = append(ages, start.Sub(m.Document.StoredAt))
			}
			if !slices.Equal(ages, test.want) || found.Since.IsZero() != test.isWhole || found.More == test.isWhole || (len(found.Problems) == 0) != (test.isWhole || test.more) || time.Since(start) > 2*searchBudget {
				t.Errorf("%s: found %v since %v, more %t, in %v", name, ages, found.Since, found.More, time.Since(start))
			}
		})
	}
	down := errors.New("down")
	if _, err := searchMessages(t.Context(), slowMessages{failure: down}, store.Query{}, two, time.Time{}); !errors.Is(err, down) {
		t.Errorf("a failure of the store gave %v", err)
	}
}

package listing

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(minutes int) ledger.Time {
	return ledger.Time(now.Add(-time.Duration(minutes) * time.Minute).UnixNano())
}

func sample() ledger.View {
	center := ledger.Key{Reason: ledger.NoSubscribers, Direction: ledger.Reception, Tenant: "1", ClientID: "Car", Topic: "city/center"}
	var a, b ledger.Mirror
	a.Apply("a", &ledger.Changes{Entries: []ledger.Numbered{
		{Number: 1, Entry: ledger.Entry{Key: center, Drops: 1, First: ago(50), Last: ago(40), Detail: "older", ClientType: "device"}},
		{Number: 2, Entry: ledger.Entry{Key: ledger.Key{Reason: ledger.Expired, Direction: ledger.Delivery, Tenant: "1", ClientID: "Car", Topic: "city/center/density"}, Drops: 2, First: ago(20), Last: ago(20), QoS: 1}},
	}})
	b.Apply("b", &ledger.Changes{Entries: []ledger.Numbered{
		{Number: 1, Entry: ledger.Entry{Key: center, Drops: 3, First: ago(45), Last: ago(30), Detail: "newer", ClientType: "device"}},
		{Number: 2, Entry: ledger.Entry{Key: ledger.Key{Reason: ledger.NoSubscribers, Direction: ledger.Reception, Tenant: "2", ClientID: "bus", Topic: "city/center"}, Drops: 10, First: ago(10), Last: ago(10), ClientType: "application"}},
	}})
	return ledger.Merge([]*ledger.Mirror{&a, &b})
}

func TestFilters(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "10 2 4",
		"search=CAR":                         "2 4",
		"search=DENS":                        "2",
		"topic=City/Center":                  "10 2 4",
		"topic=city/center&topicMatch=exact": "10 4",
		"client=car&clientMatch=exact":       "",
		"tenant=02":                          "10",
		"reason=expired,rate_limits":         "2",
		"direction=reception&qos=0&qos=2":    "10 4",
		"clientType=device":                  "4",
		"clientType=device,application":      "10 2 4",
		"since=35m":                          "10 2 3",
		"since=25m&until=15m":                "2",
		"until=48m&limit=1":                  "1",
		"reason=late":                        "error: the filter reason",
		"qos=3":                              "error: the filter qos",
		"tenant=acme":                        "error: the filter tenant",
		"topicMatch=like":                    "error: the filter topicMatch",
		"since=yesterday":                    "error: the filter since",
		"since=1m&until=2m":                  "error: the filter since is not before until",
		"colour=red":                         "error: the filter colour",
	} {
		values, _ := url.ParseQuery(text)
		q, err := ParseDropQuery(values, now, "limit")
		var counts []string
		for _, e := range sample().Select(q) {
			counts = append(counts, fmt.Sprint(e.Drops))
		}
		if got := strings.Join(counts, " "); err == nil && got != want || err != nil && (want == "" || !strings.HasPrefix("error: "+err.Error(), want)) {
			t.Errorf("%s: got %q and %v, want %q", text, got, err, want)
		}
	}
}

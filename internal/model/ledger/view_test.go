package ledger

import (
	"fmt"
	"testing"
	"time"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func ago(minutes int) Time { return Time(now.Add(-time.Duration(minutes) * time.Minute).UnixNano()) }

func sample() View {
	center := Key{Reason: NoSubscribers, Direction: Reception, Tenant: "1", ClientID: "Car", Topic: "city/center"}
	var a, b Mirror
	a.Apply("a", &Changes{Entries: []Numbered{
		{1, Entry{Key: center, Drops: 1, First: ago(50), Last: ago(40), Detail: "older", ClientType: "device"}},
		{2, Entry{Key: Key{Reason: Expired, Direction: Delivery, Tenant: "1", ClientID: "Car", Topic: "city/center/density"}, Drops: 2, First: ago(20), Last: ago(20), QoS: 1}},
	}})
	b.Apply("b", &Changes{Entries: []Numbered{
		{1, Entry{Key: center, Drops: 3, First: ago(45), Last: ago(30), Detail: "newer", ClientType: "device"}},
		{2, Entry{Key: Key{Reason: NoSubscribers, Direction: Reception, Tenant: "2", ClientID: "bus", Topic: "city/center"}, Drops: 10, First: ago(10), Last: ago(10), ClientType: "application"}},
	}})
	return Merge([]*Mirror{&a, &b})
}

func TestBrokersAreMerged(t *testing.T) {
	if e := sample()[2]; e.Drops != 4 || e.First != ago(50) || e.Last != ago(30) || e.Detail != "newer" || fmt.Sprint(e.Brokers) != "[a b]" {
		t.Errorf("got %+v", e)
	}
}

func TestAPageHasTheFiguresOfAll(t *testing.T) {
	if l, _ := sample().List(Query{}, Page{Offset: 1, Limit: 1}); len(l.Entries) != 1 || l.Entries[0].Drops != 2 || l.Matched != 3 || l.Drops != 16 {
		t.Errorf("got %+v", l)
	}
}

func TestSummary(t *testing.T) {
	s := sample().Summarize(Query{})
	if s.Total != 16 || s.Reception != 14 || s.Delivery != 2 || len(s.Shares) != 2 || s.Shares[0].Ratio != 0.875 || s.Shares[0].Check == "" {
		t.Errorf("got %+v", s)
	}
}

func TestTop(t *testing.T) {
	for ranking, want := range map[Ranking]string{
		{By: "topic"}:  "city/center 2 14, city/center/density 1 2, ",
		{By: "client"}: "bus 1 10, Car 2 6, ",
		{By: "client", Sort: "distinct", Page: Page{Limit: 1}}: "Car 2 6, ",
		{By: "topic", Sort: "last", Ascending: true}:           "city/center/density 1 2, city/center 2 14, ",
		{By: "client", Search: "BU"}:                           "bus 1 10, ",
		{By: "tenant"}:                                         "refused",
		{By: "topic", Sort: "size"}:                            "refused",
	} {
		top, err := sample().Top(Query{}, ranking)
		var got string
		for _, g := range top.Groups {
			got += fmt.Sprintf("%s %d %d, ", g.Value, g.Distinct, g.Drops)
		}
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%+v: got %q, want %q", ranking, got, want)
		}
	}
}

package series

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// reading was created n seconds after noon, and arrived an hour later.
func reading(device string, n int, topic, payload string) store.Message {
	created := noon.Add(time.Duration(n) * time.Second)
	return storetest.Keyed(store.Message{
		Tenant: "1", Client: device, ID: fmt.Sprint(device, n), Topic: topic, Payload: []byte(payload),
		CreatedNanos: created.UnixNano(), HasCreated: true, ReceivedAt: created.Add(time.Hour),
	})
}

func minuteOf(device string, buckets int, fields ...string) Request {
	return Request{store.Query{Tenant: "1", Device: device, By: config.TimeCreated, Since: noon, Until: noon.Add(time.Minute)}, fields, buckets}
}

func describe(chart Chart) string {
	var text []string
	for _, line := range chart.Lines {
		text = append(text, line.Field+"@"+line.Topic)
		for _, b := range line.Buckets {
			text = append(text, fmt.Sprint(b.Min, "..", b.Max))
		}
	}
	return strings.Join(text, " ")
}

// leaving ends a real search after some messages.
type leaving struct {
	Finder
	after int
	leave context.CancelFunc
}

func (l leaving) FindMessages(ctx context.Context, query store.Query, visit func(store.Message, paging.Point) error) error {
	return l.Finder.FindMessages(ctx, query, func(m store.Message, point paging.Point) error {
		l.after--
		if l.after == 0 {
			l.leave()
		}
		return visit(m, point)
	})
}

func TestRead(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		messages := []store.Message{
			reading("pump", 0, "water", `{"t":60,"p":{"bar":2}}`), reading("pump", 1, "water", "\xa1\x61t\x18\x46"), reading("pump", 2, "air", `{"t":-5}`),
			reading("pump", 3, "water", `{"t":1e999}`), reading("pump", 4, "water", "\xa1\x61t\xf9\x7e\x00"), reading("pump", 5, "water", `{"t":"hot"}`),
			reading("pump", 6, "water", "\xff\x00"), reading("pump", 60, "water", `{"t":999}`),
		}
		for n := range 60 {
			messages = append(messages, reading("meter", n, fmt.Sprint("topic", n), fmt.Sprintf(`{"t":%d}`, n)))
		}
		db.Put(messages...)

		chart, err := Read(t.Context(), db, minuteOf("pump", 1, "/t", "/p/bar", "/none"))
		if got, want := describe(chart), "/t@air -5..-5 /t@water 60..70 /p/bar@water 2..2 /none@"; err != nil || got != want || chart.Skipped != 3 || chart.Messages != 7 {
			t.Errorf("got %s, want %s; %+v, %v", got, want, chart, err)
		}
		chart, err = Read(t.Context(), db, minuteOf("meter", 3, "/t"))
		if got := describe(chart); err != nil || got != "/t@ 0..19 20..39 40..59" || !chart.ReadSince.Equal(noon) || len(chart.Offered.Topics) != maxTopics || !chart.Offered.More {
			t.Errorf("on many topics: %s; %+v, %v", got, chart, err)
		}

		ctx, leave := context.WithCancel(t.Context())
		defer leave()
		chart, err = Read(ctx, leaving{db, 30, leave}, minuteOf("meter", 3, "/t"))
		if got := describe(chart); !errors.Is(err, context.Canceled) || got != "/t@ 40..59" || !chart.ReadSince.Equal(noon.Add(40*time.Second)) {
			t.Errorf("cut short: %s since %s, %v", got, chart.ReadSince, err)
		}
	})
}

func TestSurveyOpensOnTheLastData(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		wrongClock, noClock := reading("pump", 1, "a", `{"t":1}`), reading("plug", 0, "a", `21.5`)
		wrongClock.CreatedNanos = noon.AddDate(50, 0, 0).UnixNano()
		noClock.HasCreated = false
		db.Put(reading("pump", 0, "a", `{"t":1,"on":true}`), reading("pump", 600, "b", `{"u":1}`), reading("pump", 9000, "c", `{"log":"x"}`), wrongClock, noClock)
		for device, want := range map[string]string{
			"pump": "2 fields, 2 topics, by created, 11:59:52 to 12:10:08", "plug": "1 fields, 1 topics, by received, 12:59:58 to 13:00:02",
			"ghost": "0 fields, 0 topics, by created, 00:00:00 to 00:00:00",
		} {
			s, err := SurveyOf(t.Context(), db, store.Query{Tenant: "1", Device: device})
			got := fmt.Sprintf("%d fields, %d topics, by %s, %s to %s", len(s.Fields), len(s.Topics), s.By, s.Since.Format(time.TimeOnly), s.Until.Format(time.TimeOnly))
			if err != nil || got != want || !s.Whole {
				t.Errorf("%s: got %s, want %s; %+v, %v", device, got, want, s, err)
			}
		}
	})
}

func TestSurveyIsBounded(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "sqlite")
	var messages []store.Message
	for n := range surveyMessages + 1 {
		messages = append(messages, reading("pump", n, "a", fmt.Sprintf(`{"field%d":1}`, n)))
	}
	db.Put(messages...)
	s, err := SurveyOf(t.Context(), db, store.Query{Tenant: "1", Device: "pump"})
	if err != nil || s.Whole || s.Messages > surveyMessages || len(s.Fields) != maxNames || !s.More || s.Until.Sub(s.Since) < time.Hour {
		t.Errorf("%+v, %v", s, err)
	}
}

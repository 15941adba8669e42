package console

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

const chartedMinute = "name=pump&since=2026-03-01+12:00&until=2026-03-01+12:01&buckets=3&field=/t"

// putReadings stores a minute of the device pump in tenant 1, and of its namesake in tenant 2.
func putReadings(db *storetest.Database) {
	var messages []store.Message
	for n := range 60 {
		for tenant, payload := range map[string]string{"1": fmt.Sprintf(`{"t":%d}`, n), "2": `{"t":777,"secret":1}`} {
			created := time.Date(2026, 3, 1, 12, 0, n, 0, time.UTC)
			messages = append(messages, storetest.Keyed(store.Message{
				Tenant: tenant, Client: "pump", ID: storetest.ID(n), Topic: tenant + "/pump/telemetry", Payload: []byte(payload),
				CreatedNanos: created.UnixNano(), HasCreated: true, ReceivedAt: created.Add(time.Hour),
			}))
		}
	}
	db.Put(messages...)
}

func TestAChartAndItsRefusals(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	putReadings(storetest.Open(t, r.Config.Store.URL))
	r.admin.get("device/series?tenant=1&"+chartedMinute).has("by", "created").has("lines.buckets.min", "0 20 40").has("lines.buckets.max", "19 39 59")
	r.admin.get("device/series?tenant=1&by=received&"+chartedMinute).has("messages", "0").has("lines.field", "/t")
	r.admin.get("device/series?tenant=1&field=/typo&unknown=empty&"+chartedMinute).has("lines.field", "/typo /t")
	for filters, cause := range map[string]string{
		"":                                  "give one for each line",
		"field=t":                           "JSON Pointer",
		"field=/secret":                     "latest messages, which have /t;",
		strings.Repeat("field=/t&", 7):      "6 at most",
		"field=/t&since=1h&until=2h":        "not before until",
		"field=/t&since=2999-01-01":         "before until, which is now",
		"field=/t&since=1800-01-01":         "100 years at most",
		"field=/t&until=0001-01-01+12:00":   "from the year 1 on",
		"field=/t&buckets=2001":             "from 1 to 2000",
		"field=/t&by=sent":                  "the filter by",
		"field=/t&topic=a/%23/b":            "the filter topic",
		"field=/t&since=2h&before=tomorrow": "no such filter",
	} {
		r.admin.get("device/series?tenant=1&name=pump&"+filters).is(400, cause)
	}

	r.addUser("tina", "1", "viewer")
	tina := r.stranger().basic("tina", "pw-tina")
	tina.get("device/fields?name=pump").has("fields", "/t").has("topics", "1/pump/telemetry").has("messages", "60")
	tina.get("device/series?"+chartedMinute).has("lines.buckets.max", "19 39 59")
	for _, path := range []string{"device/fields?tenant=2&name=pump", "device/series?tenant=2&" + chartedMinute, "rates"} {
		tina.get(path).is(403)
	}
}

// stallingFinder lets a real search wait for its deadline after some messages.
type stallingFinder struct {
	chartStore
	after int
}

func (s stallingFinder) FindMessages(ctx context.Context, query store.Query, visit func(store.Message, paging.Point) error) error {
	return s.chartStore.FindMessages(context.WithoutCancel(ctx), query, func(m store.Message, point paging.Point) error {
		if s.after == 0 {
			<-ctx.Done()
			return ctx.Err()
		}
		s.after--
		return visit(m, point)
	})
}

func TestAChartSaysThatItRanOutOfTime(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "sqlite")
	putReadings(db)
	ask := func(after int) (seriesAnswer, error) {
		charts := chartsAPI{stallingFinder{db, after}, func(store.Query) string { return "add an index" }, 300 * time.Millisecond}
		return charts.series(t.Context(), filtersOf(httptest.NewRequest("GET", "/?tenant=1&by=created&"+chartedMinute, nil)))
	}
	answer, err := ask(30)
	if err != nil || len(answer.Lines[0].Buckets) != 1 || !strings.Contains(fmt.Sprint(answer.Problems), "nothing from before 2026-03-01 12:00:40") {
		t.Errorf("with a part read: %+v, %v", answer, err)
	}
	if _, err := ask(0); !strings.Contains(fmt.Sprint(err), "ran out of time") || !strings.Contains(fmt.Sprint(err), "add an index") {
		t.Errorf("with nothing read: %v", err)
	}
}

// crowdedStore is a real store in which a search from now on back never ends, and whose devices fell silent at a time.
type crowdedStore struct {
	chartStore
	lastMessage time.Time
}

func (c crowdedStore) FindMessages(ctx context.Context, query store.Query, visit func(store.Message, paging.Point) error) error {
	if query.Until.IsZero() {
		<-ctx.Done()
		return ctx.Err()
	}
	// The test's messages were stored just now, and stand for those of that time.
	query.Until = query.Until.Add(time.Since(c.lastMessage))
	return c.chartStore.FindMessages(ctx, query, visit)
}

func (c crowdedStore) Devices(_ context.Context, _ store.DeviceQuery, visit func(store.Device) error) error {
	return visit(store.Device{LastMessage: c.lastMessage})
}

func TestASilentDevicesFieldsAreFoundFromItsLastMessage(t *testing.T) {
	t.Parallel()
	db := storetest.New(t, "sqlite")
	putReadings(db)
	charts := chartsAPI{crowdedStore{db, time.Now().AddDate(0, 0, -7)}, func(store.Query) string { return "" }, 3 * time.Second}
	survey, err := charts.survey(t.Context(), store.Query{Tenant: "1", Device: "pump"})
	if err != nil || survey.Messages != 60 || survey.Whole {
		t.Errorf("%+v, %v", survey, err)
	}
}

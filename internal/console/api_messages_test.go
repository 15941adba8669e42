package console

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// noon is when the first reading was made.
var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// readings were made a minute apart, and arrived together a day late.
func readings(tenant, device string, first, end int) (all []store.Message) {
	for n := first; n < end; n++ {
		all = append(all, storetest.Keyed(store.Message{
			Tenant: tenant, Client: device, ID: fmt.Sprint(n), Topic: tenant + "/" + device + "/telemetry", Payload: fmt.Appendf(nil, `{"n":%d}`, n),
			HasCreated: true, CreatedNanos: noon.Add(time.Duration(n) * time.Minute).UnixNano(), ReceivedAt: noon.Add(24 * time.Hour),
		}))
	}
	return all
}

func failuresOf(tenant string, first, end int) (all []store.Failure) {
	for n := first; n < end; n++ {
		entry := store.Failure{Tenant: tenant, ID: fmt.Sprint(n), Reason: store.ReasonIDConflict, Attempts: 1}
		entry.Position[0], entry.Position[1] = tenant[0], byte(n)
		entry.Client, entry.Route, entry.Topic, entry.Payload = "pump", "telemetry", tenant+"/pump/telemetry", []byte("{}")
		all = append(all, entry)
	}
	return all
}

func (r *rig) database() *storetest.Database { return storetest.Open(r.t, r.Config.Store.URL) }

// pages follows a list to its end, and joins a field of all its rows.
func (c caller) pages(path, field string, between func()) string {
	var all []string
	for next := ""; next != "<nil>" && len(all) < 100; between() {
		page := c.get(path + "&cursor=" + next).is(200)
		all, next = append(all, page.field("items."+field)), page.field("next")
	}
	return strings.Join(all, " ")
}

func TestMessagesAreFoundAndPaged(t *testing.T) {
	t.Parallel()
	r := newRig(t, commandsOn, nil)
	db := r.database()
	db.Put(slices.Concat(readings("1", "pump", 0, 5), readings("1", "fan", 5, 7), readings("2", "pump", 7, 8))...)
	for filter, want := range map[string]string{
		"device=pump": "7 4 3 2 1 0", "device=pump&tenant=1&order=asc": "0 1 2 3 4", "by=received&until=2026-03-02": "",
		"by=created&since=2026-03-01T12:02&until=2026-03-01T12:06&order=asc": "2 3 4 5", "by=received&since=2026-03-02&device=fan": "6 5",
	} {
		if got := r.admin.pages("messages?limit=2&"+filter, "document.id", func() {}); got != want {
			t.Errorf("%s gives %q, want %q", filter, got, want)
		}
	}
	arrived := 100
	arrive := func() { db.Put(readings("1", "pump", arrived, arrived+1)...); arrived++ }
	if got := r.admin.pages("device/messages?tenant=1&name=pump&limit=2", "document.id", arrive); got != "4 3 2 1 0" {
		t.Errorf("while others arrive, the pages have %q", got)
	}

	next := r.admin.get("messages?device=pump&limit=1").field("next")
	r.admin.get("messages?device=pump&limit=500&cursor="+next).has("more", "false")
	for _, other := range []string{"messages?device=fan", "messages?device=pump&order=asc", "messages?device=pump&by=created", "failed?device=pump"} {
		r.admin.get(other+"&cursor="+next).is(400, "the filter cursor", "another filter")
	}
	r.admin.get("messages?device=pump&cursor="+next[:len(next)-4]).is(400, "the filter cursor", "not the")
	r.admin.get("messages?by=sent").is(400, "the filter by", "created")

	for topic, hint := range map[string]string{"pump": "as the device", "1/pump": `\"1/pump/#\"`, "1/pump/telemetry ": "white space"} {
		r.admin.get("messages?topic="+url.QueryEscape(topic)).has("items", "").is(200, hint)
	}
	r.admin.get("messages?since=2026-03-01&until=2026-03-02").has("items", "").is(200, "times go by storing")
}

func TestATimeAgoStaysWhereItWasOnTheFirstPage(t *testing.T) {
	first := filtersOf(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "/list?since=1h", nil)))
	since, _ := first.period()
	cursor := first.walk.Next(&paging.Point{})
	later, _ := filtersOf(must(http.NewRequestWithContext(t.Context(), http.MethodGet, "/list?since=1h&cursor="+cursor, nil))).period()
	if !later.Equal(since) {
		t.Errorf("the span began at %v, and then at %v", since, later)
	}
}

func TestASearchThatRunsOutOfTimeSaysSoAndNamesTheIndex(t *testing.T) {
	t.Parallel()
	r := newRig(t, "store: {device_indexes: [stored]}", nil)
	ctx, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	for query, advice := range map[string]string{"device=pump&by=created": "device_indexes: [stored, created]", "device=pump": "may not be there yet", "": "name a device"} {
		_, err := newMessagesAPI(r.Console).list(ctx, filtersOf(must(http.NewRequestWithContext(ctx, http.MethodGet, "/?"+query, nil))))
		if err == nil || !strings.Contains(err.Error(), "ran out of time") || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestAnActionOnFailedKeepsToWhatWasCounted(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	db := r.database()
	storetest.Must(t, db.AddFailures(t.Context(), append(failuresOf("1", 0, 3), failuresOf("2", 0, 2)...)))
	if got := r.admin.pages("failed?tenant=1&limit=2", "document.id", func() {}); got != "2 1 0" {
		t.Errorf("the pages have %q", got)
	}
	replaced := failuresOf("3", 0, 1)
	replaced[0].Reason = store.ReasonReplaced
	storetest.Must(t, db.AddFailures(t.Context(), replaced))
	r.admin.get("failed/count?tenant=3").has("matched", "0")
	r.admin.get("failed/count?reason=replaced").has("matched", "1")
	until := r.admin.get("failed/count?tenant=1").has("matched", "3").field("until")
	time.Sleep(time.Until(must(time.Parse(time.RFC3339, until))))
	storetest.Must(t, db.AddFailures(t.Context(), failuresOf("1", 3, 4)))
	for _, action := range []string{"retry", "dismiss"} {
		r.admin.post("failed/"+action+"?tenant=1&atMost=3", nil).is(409, "4 entries match")
	}
	r.admin.post("failed/dismiss?tenant=1&atMost=3&until="+until, nil).has("dismissed", "3")
	r.admin.get("failed").has("items.document.tenant", "1 3 2 2")
}

func TestExport(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.database().Put(append(readings("1", "pump", 0, 600), readings("1", "fan", 600, 601)...)...)
	sheet := r.admin.get("messages/export?device=pump&by=created&order=desc").is(200, "topic,\"payload/n\",payload\r\n2026-03-01 21:59:00.000,2026-03-02 12:00:00.000,")
	if lines := strings.Count(sheet.body, "\n"); lines != 601 || !strings.HasPrefix(sheet.header.Get("Content-Disposition"), "attachment") {
		t.Errorf("got %d lines, and %v", lines, sheet.header)
	}
	r.admin.get("messages/export?device=fan&format=jsonl").has("body.n", "600")
	if none := r.admin.get("messages/export?device=none&format=jsonl").is(200); none.body != "" {
		t.Errorf("no message gives %q", none.body)
	}
	r.admin.get("messages/export?fields=/n,/typo").is(400, "the filter fields", "/typo")
	r.admin.get("messages/export/link?fields=/n&format=jsonl").is(400, "the filter fields")
	r.admin.get("messages/export?since=1h&until=2h").is(400, "the filter since")

	login := r.stranger().post("login", object{"link": r.Link()})
	browser := r.stranger().with("Cookie", login.cookies[0].Name+"="+login.cookies[0].Value)
	link := browser.with(keyHeader, login.field("key")).get("messages/export/link?device=fan").is(200).field("url")
	browser.send(http.MethodGet, link, "").is(200, `"fan",600`)
	r.stranger().send(http.MethodGet, link, "").is(401)
	browser.send(http.MethodGet, strings.Replace(link, "fan", "pump", 1), "").is(401)
}

func TestATicketExpires(t *testing.T) {
	issuer, now := newTickets(), time.Now()
	request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, issuer.link("/file", nil, "the key", now), nil))
	if soon, late := issuer.redeem(request, now), issuer.redeem(request, now.Add(ticketLife+time.Second)); soon.Header.Get(keyHeader) != "the key" || late.Header.Get(keyHeader) != "" {
		t.Errorf("at once it gives %v, and later %v", soon.Header, late.Header)
	}
}

// open returns an answer whose body is still to be read.
func (c caller) open(path string) *http.Response {
	request := must(http.NewRequestWithContext(c.rig.t.Context(), http.MethodGet, "http://"+c.rig.Config.Console.Address+apiPrefix+path, nil))
	request.Header = c.header
	response := must((&http.Transport{DisableKeepAlives: true}).RoundTrip(request))
	c.rig.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

// follow returns a function that waits for the next event that has anything to say.
func (c caller) follow(filter string) (next func() reply) {
	events := bufio.NewScanner(c.open("messages/follow?" + filter).Body) //nolint:bodyclose // open closes it
	return func() reply {
		for events.Scan() {
			if data, isEvent := strings.CutPrefix(events.Text(), "data: "); isEvent && data != `{"items":[],"skipped":0}` {
				storetest.Must(c.rig.t, described().CheckJSON("FollowEvent", []byte(data)))
				return reply{t: c.rig.t, asked: "an event", code: http.StatusOK, body: data}
			}
		}
		c.rig.t.Fatal("the stream has ended:", events.Err())
		return reply{}
	}
}

// failingStore loses its database in the middle of a list.
type failingStore struct{ Store }

func (s failingStore) Messages(ctx context.Context, query store.Query, visit func(store.Message) error) error {
	query.Limit = 2
	if err := s.Store.Messages(ctx, query, visit); err != nil {
		return err
	}
	return io.ErrClosedPipe
}

func TestAnExportThatBreaksOffIsNoWholeAnswer(t *testing.T) {
	t.Parallel()
	r := newRigOn(t, "", nil, func(s Store) Store { return failingStore{s} })
	r.database().Put(readings("1", "pump", 0, 5)...)
	response := r.admin.open("messages/export?format=jsonl") //nolint:bodyclose // open closes it
	if body, err := io.ReadAll(response.Body); err == nil || !strings.Contains(string(body), "INCOMPLETE: the export broke off after 2 messages") {
		t.Errorf("got %v after %s", err, body)
	}
	r.admin.get("messages/export").is(503, "the database did not answer")
}

func TestFollowingIsBoundedAndEndsWithItsSession(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	db := r.database()
	db.Put(readings("1", "pump", 0, 1)...)
	other := make(chan *http.Response)
	for range followBound.each - 1 {
		go func() { other <- r.admin.open("messages/follow") }() //nolint:bodyclose // open closes it
	}
	next := r.admin.follow("device=pump&limit=2")
	next().has("items.document.id", "0")
	db.Put(append(readings("1", "pump", 1, 6), readings("1", "fan", 6, 7)...)...)
	var second *http.Response
	for range followBound.each - 1 {
		second = <-other
	}
	r.admin.get("messages/follow").is(429, "too many")
	_ = second.Body.Close()
	testenv.Eventually(t, "the slot of a caller that has left", func() bool { return r.admin.get("messages/follow?until=1h").code == 400 })
	next().has("items.document.id", "5 4").has("skipped", "3")
	r.admin.post("logout", nil).is(200)
	next().has("error", errSessionEnded.Error())
}

func TestTenantsAndOperatorsDoNotCrowdEachOtherOut(t *testing.T) {
	const usersAtOnce = 3
	s := newSlots(bound{1, usersAtOnce})
	release := must(s.take(user{name: "ann", tenant: "0"}))
	if _, err := s.take(user{name: "bob", tenant: "0"}); err == nil {
		t.Error("a tenant has a slot for each of its users")
	}
	for n := 1; n <= usersAtOnce; n++ {
		if _, err := s.take(user{name: "ann", tenant: fmt.Sprint(n)}); (err == nil) != (n < usersAtOnce) {
			t.Errorf("tenant %d: %v", n, err)
		}
	}
	must(s.take(user{name: "1"}))
	release()
	must(s.await(t.Context(), user{name: "ann", tenant: "9"}))
}

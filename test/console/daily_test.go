//go:build long

package console

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// daily has the steps of finding, exporting and following messages.
type daily struct{ fixture }

// The chart and Overview have tests of their own on SQLite.
func TestLongTheDailyWorkOnSQLite(t *testing.T) {
	f := daily{newFixture(t)}
	f.Reconfigure("commands: {filter: +/+/commands/#}")
	f.Run("reload")
	f.open(f.link)
	f.dailyWork()
	f.viewOfATenant()
}

func TestLongTheDailyWorkOnMongoDBBehindAProxy(t *testing.T) {
	f := daily{newProxiedFixture(t)}
	f.open(f.link)
	f.overview()
	f.Run("failed", "dismiss")
	f.dailyWork()
	f.chart()
	f.viewOfATenant()
	f.liveViewInAnOutage()
}

func (f daily) dailyWork() {
	f.storeBurst()
	f.pageThroughABurst()
	f.findALateReading()
	f.exportTheFilter()
	f.followLive()
	f.actOnWhatWasTyped()
}

const burst = 1200

// storeBurst leaves tenant 1 with messages that share each of their three times, and tenant 2 with one.
func (f daily) storeBurst() {
	made := time.Date(2026, 3, 1, 18, 40, 0, 210e6, time.UTC)
	var all []store.Message
	for n := range burst + 1 {
		m := store.Message{
			Tenant: "1", Client: "pump-1", ID: fmt.Sprint(n), Topic: "1/pump-1/telemetry", Version: "65536", HasCreated: true, CreatedNanos: made.UnixNano(), ReceivedAt: made,
			Payload: fmt.Appendf(nil, `{"i":"%s","c":%d,"litres":%d,"note":"=1+1"}`, storetest.ID(n), made.UnixNano(), n),
		}
		if n == burst {
			m.Tenant, m.Topic = "2", "2/pump-1/secret"
		}
		all = append(all, storetest.Keyed(m))
	}
	database := f.OpenStore()
	if _, err := database.Insert(f.t.Context(), all); err != nil {
		f.t.Fatal(err)
	}
	times := map[time.Time]bool{}
	storetest.Must(f.t, database.Messages(f.t.Context(), store.Query{Device: "pump-1"}, func(m store.Message) error {
		times[m.StoredAt] = true
		return nil
	}))
	if len(times) != 1 {
		f.t.Fatalf("the burst was stored in %d milliseconds", len(times))
	}
}

func (f daily) pageThroughABurst() {
	f.open("/messages?limit=500")
	f.enter("[name=tenant]", "1\tpump-1 \r")
	f.isAt("/messages?limit=500&tenant=1&device=pump-1")
	pump, seen := f.connect("a", "pump-1", "device", "pump-1"), map[string]int{}
	for first := 1; first <= burst; first += 500 {
		f.sees(strings.NewReplacer("1000", "1,000", "1001", "1,001", "1200", "1,200").Replace(fmt.Sprintf("%d–%d", first, min(first+499, burst))))
		for _, id := range run(f.browser, chromedp.Evaluate[[]string](`[...document.querySelectorAll('td small')].map((e) => e.textContent)`)) {
			seen[id]++
		}
		id := newID()
		f.send(pump, "1/pump-1/telemetry", id, map[string]any{"litres": -1})
		testenv.Eventually(f.t, "a message to arrive meanwhile", func() bool { return strings.Contains(string(f.Run("messages", "--id", id, "--tenant", "1")), id) })
		f.press("Next", "")
	}
	for n := range burst {
		if seen[fmt.Sprint(n)] != 1 || len(seen) != burst {
			f.t.Fatalf("message %d was on %d pages, which had %d in all", n, seen[fmt.Sprint(n)], len(seen))
		}
	}
	f.press("Previous", "")
	f.sees("501–1,000")
	f.enter("[name=order]", "O")
	f.isAt("/messages?limit=500&tenant=1&device=pump-1&order=asc")
	f.sees("1–500")
}

func (f daily) findALateReading() {
	f.open("/messages?tenant=1&topic=1/pump-1", "No stored message matches", `give "1/pump-1/#"`)
	f.open("/messages?tenant=1")
	f.enter("[name=since]", "2026-03-01 18:40:00 UTC\t2026-03-02\r")
	f.sees("No stored message matches", "The times go by storing")
	f.inspect("messages-hint")
	f.enter("[name=by]", "C")
	f.sees("Created (UTC)", "2026-03-01 18:40:00", `{"litres":`)
	f.lacks(`"c":`)
	f.inspect("messages-found")
	f.press("Details", "")
	f.sees("Version1.0.0", "18:40:00.210 UTC")
	f.keys(kb.Escape)
}

// download presses Export in its dialog, and returns the file that the browser saves.
func (f daily) download(pattern string) string {
	folder := f.t.TempDir()
	behaviour := cdpbrowser.SetDownloadBehaviorParams{Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: folder}
	if _, err := chromedp.Call(f.ctx, cdpbrowser.SetDownloadBehavior, behaviour); err != nil {
		f.t.Fatal(err)
	}
	f.press("Export", "")
	f.sees("among the browser's downloads")
	var content []byte
	testenv.Eventually(f.t, "the download", func() bool {
		saved, _ := filepath.Glob(filepath.Join(folder, pattern))
		if len(saved) == 1 {
			content, _ = os.ReadFile(saved[0])
		}
		return len(content) > 0
	})
	return string(content)
}

func (f daily) exportTheFilter() {
	f.press("Export", "")
	f.sees("Timecreated", "Until (UTC)2026-03-02")
	f.provokes(http.StatusBadRequest)
	for typed, refusal := range map[string]string{"litres": "is no field", "/liters": "has the field"} {
		f.enter("[name=fields]", typed+"\r")
		f.sees(refusal)
	}
	f.enter("[name=fields]", kb.Backspace)
	f.inspect("messages-export")
	rows, err := csv.NewReader(strings.NewReader(f.download("messages-*.csv"))).ReadAll()
	if err != nil || len(rows) != 1+burst || rows[0][9] != "payload/litres" || rows[burst][10] != "'=1+1" {
		f.t.Fatalf("got %d rows, %v: %.300q", len(rows), err, rows)
	}
	f.enter("[name=format]", "J")
	if lines := strings.Count(f.download("messages-*.jsonl"), `"body":{`); lines != burst {
		f.t.Errorf("got %d lines", lines)
	}
	f.keys(kb.Escape)
}

func (f daily) followLive() {
	f.open("/messages?by=created&device=fan")
	f.press("Follow live", "")
	f.isAt("/messages?device=fan&live=true")
	f.sees("live The latest", "No message matches so far")
	fan := f.connect("b", "fan", "device", "fan")
	f.send(f.connect("b", "other", "device", "other"), "1/other/telemetry", newID(), map[string]any{"rpm": 1})
	f.send(fan, "1/fan/telemetry", newID(), map[string]any{"rpm": 1450})
	f.sees(`{"rpm":1450}`)
	f.until(`document.querySelectorAll('tbody tr').length === 1 && document.querySelector('[aria-pressed=true]')`)
	f.inspect("messages-live")
	f.press("Follow live", "")
	f.lacks("The latest")
}

func (f daily) liveViewInAnOutage() {
	f.open("/messages?live=true", "live The latest")
	f.provokes(http.StatusServiceUnavailable)
	f.Mongod.Kill()
	f.sees("did not answer")
	f.lacks("live The latest")
	f.Mongod.Start()
	f.sees("live The latest")
}

func (f daily) actOnWhatWasTyped() {
	first, second := f.connect("a", "meter", "device", "meter"), f.connectAs("2", "meter")
	id := newID()
	for client, topic := range map[*paho.Client]string{first: "1/meter/telemetry", second: "2/meter/telemetry"} {
		for n := range 3 {
			f.send(client, topic, id, map[string]any{"n": n})
		}
	}
	testenv.Eventually(f.t, "the conflicts", func() bool { return f.Status().Store.Failed == 4 })
	f.open("/failed", "ID conflict")
	f.enter("[name=tenant]", "3")
	f.press("Retry all…", "")
	f.sees("No entry matches")
	f.keys(kb.Escape)
	f.enter("[name=tenant]", "1")
	f.press("Retry all…", "")
	f.sees("processes 2 entries again", "Tenant1")
	f.inspect("failed-retry-all")
	f.press("Retry", "")
	f.sees("2 failed again")
	f.press("Done", "")

	f.press("Dismiss all…", "")
	f.sees("clears 2 entries")
	f.send(first, "1/meter/telemetry", id, map[string]any{"n": "while the dialog is open"})
	testenv.Eventually(f.t, "another conflict", func() bool { return f.Status().Store.Failed == 5 })
	f.press("Dismiss", "")
	f.sees("2 dismissed")
	f.press("Done", "")
	f.until(`document.querySelectorAll('tbody tr').length === 1`)
}

func (f daily) viewOfATenant() {
	f.send(f.connectAs("2", "spy"), "9/secret", newID(), map[string]any{})
	f.send(f.connect("a", "fan", "device", "fan"), "9/forbidden", newID(), map[string]any{})
	f.Run("send", "pump-1", "--tenant", "1", "open")
	f.Run("send", "spy", "--tenant", "2", "secret")
	if output, err := f.Shell("echo a-long-password | holdfast credentials add acme --tenant 1 --role viewer").CombinedOutput(); err != nil {
		f.t.Fatalf("%v: %s", err, output)
	}
	f.open("/")
	f.press("Log out", "")
	f.sees("No password?")
	f.keys("acme\ta-long-password\r")
	f.sees("acme · viewer · tenant 1")
	f.isAt("/messages")
	// A request for anything else would be refused, which the browser reports.
	const keepsToItsPages = `!document.querySelector('[name=tenant], a:is([href^="/trace"], [href^="/sessions"], [href^="/channels"], [href="/"])')`
	for _, page := range [][2]string{{"Messages", "Topic and ID"}, {"Failed", "ID conflict"}, {"Commands", "pump-1"}, {"Drops", "9/forbidden"}, {"Analytics", "9/forbidden"}, {"Devices", "pump-1"}} {
		f.press(page[0], "")
		f.sees(page[1])
		f.until(keepsToItsPages + ` && !/secret|spy|2\/meter/.test(document.body.textContent)`)
		f.inspect("tenant-" + strings.ToLower(page[0]))
		if page[0] != "Analytics" && page[0] != "Devices" {
			f.press("Details", "")
			f.until(`document.querySelector('dialog') && ` + keepsToItsPages)
			f.keys(kb.Escape)
		}
	}
	f.press("pump-1", "")
	f.sees("Latest messages", "Presence")
	f.until(keepsToItsPages)
	f.open("/sessions", "There is no such page")
}

package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/bench"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// Each of the archive's devices makes a reading every readingInterval.
const archiveDevices, readingInterval = 1000, 10 * time.Second

// failedIndexes is how many indexes heartbeat builds with no setting.
const failedIndexes = 2

var archiveStart = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

var storeKinds = []struct {
	name string
	site func(testing.TB, string) *site.Site
}{{"mongodb", site.New}, {"sqlite", site.NewWithoutDatabase}}

// fillArchive stores messages of 200 bytes, as of a fleet whose backlog came all at once.
func fillArchive(b *testing.B, database store.Store, first, end int) {
	for ; first < end; first += archiveDevices {
		batch := storetest.Messages(first, first+archiveDevices)
		at := archiveStart.Add(time.Duration(first/archiveDevices) * readingInterval)
		for i := range batch {
			m := &batch[i]
			m.Client, m.HasCreated, m.CreatedNanos, m.ReceivedAt = deviceName(i), true, at.UnixNano(), at
		}
		_, err := database.Insert(b.Context(), batch)
		must(b, err)
	}
}

// consoleCaller asks a console as an administrator.
type consoleCaller struct {
	b          *testing.B
	url, token string
}

func logIn(b *testing.B, s *site.Site) consoleCaller {
	link := strings.TrimSpace(regexp.MustCompile(`http://\S+`).FindString(string(s.Run("console", "link"))))
	c := consoleCaller{b: b, url: s.Config().Console.BrowserURL() + "/api/v1/"}
	var answer bytes.Buffer
	c.call(http.MethodPost, "token", `{"link":`+strconv.Quote(link)+`}`, &answer)
	var session struct{ Token string }
	must(b, json.Unmarshal(answer.Bytes(), &session))
	c.token = session.Token
	return c
}

func (c consoleCaller) call(method, path, body string, answer io.Writer) (status int) {
	request, err := http.NewRequestWithContext(c.b.Context(), method, c.url+path, strings.NewReader(body))
	must(c.b, err)
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + c.token}}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	must(c.b, err)
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(answer, response.Body)
	must(c.b, err)
	return response.StatusCode
}

// hourOf returns the milliseconds that a device's hour takes. All were stored in minutes, so by that time the hour has every one.
func (c consoleCaller) hourOf(device int, by config.MessageTime) float64 {
	span, want := "since=2026-03-01T00:10&until=2026-03-01T01:10", int(time.Hour/readingInterval)
	if by == config.TimeStored {
		span, want = "since=1h", 500
	}
	var answer bytes.Buffer
	started := time.Now()
	c.call(http.MethodGet, fmt.Sprintf("messages?tenant=1&device=%s&by=%s&limit=500&%s", deviceName(device), by, span), "", &answer)
	took := time.Since(started)
	if got := bytes.Count(answer.Bytes(), []byte(`"document"`)); got != want && !bytes.Contains(answer.Bytes(), []byte("ran out of time")) {
		c.b.Fatalf("got %d messages, want %d: %.300s", got, want, answer.Bytes())
	}
	return float64(took.Microseconds()) / 1000
}

// BenchmarkFind searches 5,000,000 messages through the console, before and after heartbeat has built the indexes under traffic.
func BenchmarkFind(b *testing.B) {
	for _, kind := range storeKinds {
		b.Run(kind.name, func(b *testing.B) {
			s := kind.site(b, "")
			database := s.OpenStore()
			fillArchive(b, database, 0, scaled(5_000_000))
			console := s.StartConsole()
			target.Note("A device's hour on "+kind.name+", without an index", "%.0f ms", logIn(b, s).hourOf(0, config.TimeCreated))
			console.Stop()
			target.Under(b, "A search on "+kind.name+" ends after its caller, within", "%.0f ms", abandonSearch(b, s, database), 1000)

			heartbeat, traffic := indexUnderTraffic(b, s)
			target.Note("Building three indexes on "+kind.name, "%.0f s", buildSeconds(b, heartbeat.Output()))
			target.Note("Meanwhile, to the acknowledgement, p99", "%.0f ms", traffic.Acknowledged.P99)
			target.Note("Meanwhile, to stored, p99", "%.0f ms", traffic.Stored.P99)
			defer s.StartConsole().Stop()
			caller := logIn(b, s)
			charted := time.Now()
			const chart = "device/series?tenant=1&name=device-999&field=/c&by=created&since=2026-03-01&until=2026-03-02"
			target.Holds(b, "A chart of a device's day is answered", caller.call(http.MethodGet, chart, "", io.Discard) == http.StatusOK)
			target.Note("It takes", "%.0f ms", float64(time.Since(charted).Milliseconds()))
			for i, by := range config.MessageTimes() {
				var slowest float64
				for device := range 20 {
					slowest = max(slowest, caller.hourOf(50*device+i+1, by))
				}
				target.Under(b, fmt.Sprintf("A device's hour on %s by %s, the slowest of 20", kind.name, by), "%.0f ms", slowest, 300)
			}
		})
	}
}

// indexUnderTraffic starts heartbeat with the setting while 200 messages a second are published. Bench fails unless each is stored once.
func indexUnderTraffic(b *testing.B, s *site.Site) (heartbeat *site.Node, traffic bench.Result) {
	broker := s.Start(site.Broker, "a", "b")[0]
	s.Start(site.Ingest, "1")
	s.Start(site.Dedupe, "1")
	s.AwaitReady()
	var result, progress bytes.Buffer
	load := s.Shell("exec holdfast bench --json --keep --force --rate 200 --messages 8000 --timeout 10m")
	load.Stdout, load.Stderr = &result, &progress
	must(b, load.Start())
	testenv.Eventually(b, "the traffic", func() bool { return broker.Status().Received > 0 })
	heartbeat = s.StartWith(site.Heartbeat, "1", "store: {device_indexes: [stored, received, created]}")
	if err := load.Wait(); err != nil {
		b.Fatalf("%v: %s", err, &progress)
	}
	must(b, json.Unmarshal(result.Bytes(), &traffic))
	heartbeat.Until("the indexes", func() bool {
		return strings.Count(heartbeat.Output(), "built an index") == failedIndexes+len(config.MessageTimes())
	})
	return heartbeat, traffic
}

// buildSeconds adds up the times that heartbeat has logged for its indexes.
func buildSeconds(b *testing.B, log string) (seconds float64) {
	for _, match := range regexp.MustCompile(`built an index.* took=(\S+)`).FindAllStringSubmatch(log, -1) {
		took, err := time.ParseDuration(match[1])
		must(b, err)
		seconds += took.Seconds()
	}
	return seconds
}

// abandonSearch gives up on a search that has to read all messages, and returns the milliseconds until the database does too.
func abandonSearch(b *testing.B, s *site.Site, database store.Store) float64 {
	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	const patience = 300 * time.Millisecond
	left := time.Now().Add(patience)
	time.AfterFunc(patience, cancel)
	if database.Messages(ctx, store.Query{Device: "none", Limit: 50}, func(store.Message) error { return nil }) == nil {
		b.Fatal("the search was over before its caller left")
	}
	testenv.Eventually(b, "the database to give up", func() bool {
		if s.Database == nil {
			return true
		}
		var running struct{ Inprog []struct{} }
		command := bson.D{{Key: "currentOp", Value: 1}, {Key: "command.filter.client.$eq", Value: bson.M{"$exists": true}}}
		must(b, s.Database.Client().Database("admin").RunCommand(b.Context(), command).Decode(&running))
		return len(running.Inprog) == 0
	})
	return float64(time.Since(left).Milliseconds())
}

// BenchmarkIndexCost runs the workload with no index for devices, with one and with all three, in turns.
func BenchmarkIndexCost(b *testing.B) {
	settings, indexes := []string{"[]", "[created]", "[stored, received, created]"}, []int{0, 1, 3}
	for _, kind := range storeKinds {
		got := series{}
		for round := range *rounds {
			for i, setting := range settings {
				b.Run(fmt.Sprintf("%s-%d-round%d", kind.name, indexes[i], round+1), func(b *testing.B) {
					s := kind.site(b, "store: {device_indexes: "+setting+"}")
					up := s.Up()
					defer up.Stop()
					up.Until("the indexes", func() bool { return strings.Count(up.Output(), "built an index") == failedIndexes+indexes[i] })
					got.add(b, setting, "messages/s", runBench(b, s).Stored.PerSecond)
				})
			}
		}
		for _, setting := range settings {
			got.note(kind.name+" with the indexes "+setting, setting, "%.0f/s")
			if got[setting] != nil && got["[]"] != nil && setting != "[]" {
				target.Note("That against none", "%.2f times", median(got[setting])/median(got["[]"]))
			}
		}
	}
}

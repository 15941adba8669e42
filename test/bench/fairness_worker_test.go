package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

const (
	slowWorkerName = "far-away"
	slowLinkRate   = 100_000 // bytes a second
	routeDevices   = 20
	// settleTime is left out of the rate, but not of the quiet tenant's waits. The broker takes a second to
	// notice a slow worker, and that would weigh a fifth in a short window.
	settleTime = 2 * time.Second
	// maxUnstored is enough to keep every stage busy, and less than they store in a second. Without a
	// bound, the quiet tenant would wait behind a backlog that no slow worker has caused.
	maxUnstored = 2000
)

// routeLoad is the requests that each device repeats.
type routeLoad struct {
	load.Requests
	payloadBytes int
}

var (
	atFixedRate = routeLoad{load.Requests{Count: endless, InFlight: 100, Interval: time.Second * routeDevices / 200}, 4096}
	// These are the workload's payloads. With larger ones, the disk would set the pace and not the route.
	atFullSpeed = routeLoad{load.Requests{Count: 20, InFlight: 20}, payloadBytes}
)

// slowWorker compares the route's rate with one ingest worker, and then with a second behind a slow link.
func slowWorker(pace routeLoad) func(*trial) {
	return func(t *trial) {
		traffic := startRouteTraffic(t, pace)
		defer traffic.stop()
		time.Sleep(time.Second) // past the burst that a rate allows
		alone := traffic.storedRate(*window * 3 / 5)

		link, carried := slowLink(t)
		t.site.StartWith(site.Ingest, slowWorkerName, fmt.Sprintf(`brokers: {a: {url: "mqtts://%s"}}`, link))
		testenv.Eventually(t, "the slow worker to join the route", func() bool { return len(t.broker.Route().Members) == 2 })
		time.Sleep(settleTime)
		before := carried.Load()
		beside := traffic.storedRate(*window)

		target.Note(t.label("stored with the healthy worker alone"), "%.0f/s", alone)
		target.AtLeast(t.B, t.label("with the slow one too, against that"), "%.2f times", beside/alone, 0.9)
		target.Note(t.label("the slow link carried"), "%.0f KB", float64(carried.Load()-before)/kilobyte)
		if alone < 100 || carried.Load() < 4*4096 {
			t.Errorf("the load did not happen: %.0f/s were stored, and the slow link carried %d bytes", alone, carried.Load())
		}
		named := statusBlames(t, slowWorkerName)
		target.Holds(t.B, t.label("status names the slow worker"), named)
	}
}

// routeTraffic is the noisy tenant's messages.
type routeTraffic struct {
	t       *trial
	stop    func()
	sent    atomic.Int64
	stored  atomic.Int64
	running sync.WaitGroup
}

func startRouteTraffic(t *trial, pace routeLoad) *routeTraffic {
	ctx, cancel := context.WithCancel(t.Context())
	r := &routeTraffic{t: t}
	r.stop = func() {
		cancel()
		r.running.Wait()
	}
	repeat := func(step func() error) {
		r.running.Go(func() {
			for ctx.Err() == nil {
				if err := step(); err != nil && ctx.Err() == nil {
					t.Error(err)
					return
				}
			}
		})
	}
	for i, conn := range t.connectAll(t.clients(routeDevices, "device")) {
		repeat(func() error { return r.send(ctx, conn, i, pace) })
	}
	repeat(func() error { return r.count(ctx) })
	return r
}

func (r *routeTraffic) send(ctx context.Context, conn *load.Conn, device int, requests routeLoad) error {
	if r.sent.Load()-r.stored.Load() > maxUnstored {
		time.Sleep(10 * time.Millisecond)
		return nil
	}
	stream := load.Stream{Topic: noisyTenant + "/" + deviceName(device) + "/telemetry", Tenant: noisyTenant, PayloadBytes: requests.payloadBytes}
	requests.Packet = func(_ int, packetID uint16) io.WriterTo {
		_, payload := stream.Sample(int(r.sent.Add(1)))
		return publishPacket(packetID, stream.Topic, payload)
	}
	tally, err := conn.Offer(ctx, requests.Requests)
	r.sent.Add(int64(-tally.Refused))
	return err
}

// count includes the quiet tenant's messages, which take the same route.
func (r *routeTraffic) count(ctx context.Context) error {
	time.Sleep(20 * time.Millisecond)
	stored, err := r.t.site.Database.Collection("messages").EstimatedDocumentCount(ctx)
	r.stored.Store(stored)
	return err
}

func (r *routeTraffic) storedRate(period time.Duration) float64 {
	before, began := r.stored.Load(), time.Now()
	time.Sleep(period)
	return float64(r.stored.Load()-before) / time.Since(began).Seconds()
}

// slowLink is a proxy to the broker. It throttles and counts what the broker sends.
func slowLink(t *trial) (address string, carried *atomic.Int64) {
	carried = new(atomic.Int64)
	brokerAddress := t.site.BrokerAddress(t.broker.Name)
	dial := func() (net.Conn, error) { return net.Dial("tcp", brokerAddress) }
	return testenv.Relay(t, dial, func(worker, broker net.Conn) (up, down func()) {
		// Loopback's buffer would grow to hold a minute of this link.
		_ = broker.(*net.TCPConn).SetReadBuffer(64 << 10)
		up = func() {
			_, _ = io.Copy(broker, worker)
			_ = broker.Close()
		}
		down = func() {
			_, _ = io.CopyBuffer(throttled{worker, carried}, io.LimitReader(broker, endless), make([]byte, 2048))
			_ = worker.Close()
		}
		return up, down
	}), carried
}

type throttled struct {
	to      io.Writer
	carried *atomic.Int64
}

func (w throttled) Write(data []byte) (int, error) {
	time.Sleep(time.Duration(len(data)) * time.Second / slowLinkRate)
	w.carried.Add(int64(len(data)))
	return w.to.Write(data)
}

// statusBlames looks only at the causes and the warnings, since the table of workers names every one.
func statusBlames(t *trial, worker string) bool {
	for range 5 {
		output, _ := t.site.Shell("holdfast status --json").Output() // It fails if the site is degraded.
		var report status.Report
		must(t.B, json.Unmarshal(output, &report))
		if strings.Contains(strings.Join(slices.Concat(report.Causes, report.Warnings), "\n"), worker) {
			return true
		}
		time.Sleep(time.Second)
	}
	return false
}

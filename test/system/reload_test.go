//go:build long && unix

package system

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/ops/audit"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

const mayPublishAll = "roles: {device: {publish: ['{tenant}/{name}/#']}}\n"

// stream publishes to one topic steadily, over one connection that must last.
type stream struct {
	topic string
	// taken counts the publishes that a channel has taken. Until there is one, they find no subscriber.
	taken atomic.Int64
	// payloads are those of the publishes that were taken, and are for reading once it has stopped.
	payloads sync.Map
}

// flow starts a stream to a broker, with several publishes in flight. stop waits for their answers.
func (f *fixture) flow(broker, level string, payload func(n int64) string) (s *stream, stop func()) {
	const inFlight = 8
	name := level + "-" + broker
	s = &stream{topic: "1/" + name + "/" + level}
	device := brokertest.Paho(f.t, f.BrokerAddress(broker), f.Certificate(pki.Identity{Tenant: "1", Name: name, Role: "device"}), name)
	running, cancel := context.WithCancel(f.t.Context())
	var publishers sync.WaitGroup
	var sequence atomic.Int64
	for range inFlight {
		publishers.Go(func() {
			for running.Err() == nil {
				text := payload(sequence.Add(1))
				answer, err := device.Publish(context.WithoutCancel(running), &paho.Publish{Topic: s.topic, QoS: 1, Payload: []byte(text)})
				if err != nil {
					f.t.Errorf("%s: %v", s.topic, err)
					return
				}
				if answer.ReasonCode == 0 {
					s.payloads.Store(text, true)
					s.taken.Add(1)
				}
				time.Sleep(50 * time.Millisecond)
			}
		})
	}
	stop = func() {
		cancel()
		publishers.Wait()
	}
	f.t.Cleanup(stop)
	return s, stop
}

func (f *fixture) countStored(s *stream) int64 {
	count, err := f.Database.Collection("messages").CountDocuments(f.t.Context(), bson.D{{Key: "topic", Value: s.topic}})
	f.must(err)
	return count
}

// awaitMoreStored waits until each stream has messages in the database that it has yet to send.
func (f *fixture) awaitMoreStored(streams ...*stream) {
	f.t.Helper()
	goals := map[*stream]int64{}
	for _, s := range streams {
		goals[s] = s.taken.Load() + 100
	}
	for s, goal := range goals {
		testenv.Eventually(f.t, "more of "+s.topic, func() bool { return f.countStored(s) >= goal })
	}
}

// wantStoredOnce is for streams that have stopped.
func (f *fixture) wantStoredOnce(streams ...*stream) {
	f.t.Helper()
	testenv.Eventually(f.t, "the books to balance, with nothing on its way", func() bool {
		var report audit.Report
		f.must(json.Unmarshal(f.Run("audit", "--json"), &report))
		return report.Balanced && report.Total.Stored+report.Total.Duplicates == report.Total.Records
	})
	for _, s := range streams {
		var documents []struct{ Payload []byte }
		cursor, err := f.Database.Collection("messages").Find(f.t.Context(), bson.D{{Key: "topic", Value: s.topic}})
		f.must(err)
		f.must(cursor.All(f.t.Context(), &documents))
		for _, document := range documents {
			if _, isFirst := s.payloads.LoadAndDelete(string(document.Payload)); !isFirst {
				f.t.Fatalf("%s: %q is stored twice, or was not taken", s.topic, document.Payload)
			}
		}
		if int64(len(documents)) != s.taken.Load() {
			f.t.Errorf("%s: %d are stored of %d", s.topic, len(documents), s.taken.Load())
		}
	}
}

func withID(n int64) string { return fmt.Sprintf(`{"i":%d,"c":"2026-01-01T00:00:00Z"}`, n) }

// plain has no ID, so only its place in the broker's log can tell a copy.
func plain(n int64) string { return fmt.Sprint("reading ", n) }

func TestLongRoutesAndChannelsChangeByReloadUnderTraffic(t *testing.T) {
	const tookRoutes = `took the routes from the configuration" role=ingest`
	f := &fixture{Site: site.New(t, mayPublishAll), t: t}
	up := f.Up("--no-console")
	var streams []*stream
	var stops []func()
	for _, broker := range []string{"a", "b"} {
		for _, kind := range []struct {
			level   string
			payload func(int64) string
		}{{"telemetry", withID}, {"meters", plain}, {"events", withID}} {
			s, stop := f.flow(broker, kind.level, kind.payload)
			streams, stops = append(streams, s), append(stops, stop)
		}
	}
	f.awaitMoreStored(streams[0], streams[3])

	// The workers see this change before the brokers do.
	f.Reconfigure(mayPublishAll + "channels: {meters: {filter: +/+/meters/#}}\nroutes: {meters: {filter: +/+/meters/#, policy: lenient}}")
	up.Awaits(tookRoutes).Awaits("this broker has no such route")
	f.Run("reload")
	f.awaitMoreStored(streams[1], streams[4])

	// The brokers see these first: a new channel with its route, and two routes renamed.
	f.Reconfigure(mayPublishAll + `
channels: {meters: {filter: +/+/meters/#}, events: {filter: +/+/events/#, ack: stored}}
routes:
  telemetry: null
  readings: {filter: +/+/telemetry/#}
  counters: {filter: +/+/meters/#, policy: lenient}
  events: {filter: +/+/events/#}`)
	f.Run("reload")
	f.awaitMoreStored(streams...)
	up.Until("ingest to leave both old routes on both brokers", func() bool {
		return strings.Count(up.Output(), "the route has left the configuration and the broker") >= 4
	})

	for _, stop := range stops {
		stop()
	}
	f.wantStoredOnce(streams...)
	up.Stop()
	f.Up("--no-console").Stop()
}

func TestLongTheFirstRouteComesByReload(t *testing.T) {
	f := &fixture{Site: site.New(t, "routes: {telemetry: null}\nchannels: {telemetry: null}\n"), t: t}
	up := f.Up("--no-console")
	s, stop := f.flow("a", "telemetry", withID)
	f.Reconfigure("version: 1\n")
	f.Run("reload")
	f.awaitMoreStored(s)
	stop()
	f.wantStoredOnce(s)
	up.Stop()
}

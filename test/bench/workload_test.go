package bench

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/ops/bench"
	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

const (
	tenant      = bench.Tenant
	everyDevice = tenant + "/+/telemetry/#"
)

var publishers, inFlight, payloadBytes = bench.DefaultPlan().Publishers, bench.DefaultPlan().InFlight, bench.DefaultPlan().Size

func workload() bench.Plan {
	plan := bench.DefaultPlan()
	plan.Messages = scaled(plan.Messages)
	return plan
}

func largePayloads() bench.Plan {
	plan := bench.DefaultPlan()
	plan.Size, plan.Messages = 16_000, scaled(20_000)
	return plan
}

func largeFlags() []string {
	plan := largePayloads()
	return []string{"--size", strconv.Itoa(plan.Size), "--messages", strconv.Itoa(plan.Messages)}
}

// dialer connects a client to whichever broker is measured.
type dialer func(name, role string) *load.Conn

// dialerOf deals the clients out to the brokers.
func dialerOf(b *testing.B, s *site.Site, brokers ...*site.Node) dialer {
	turn := 0
	return func(name, role string) *load.Conn {
		turn++
		return dial(b, s, brokers[turn%len(brokers)], name, role)
	}
}

func dial(b *testing.B, s *site.Site, broker *site.Node, name, role string) *load.Conn {
	b.Helper()
	conn, err := load.Dial(b.Context(), load.Client{
		Address: strings.TrimPrefix(broker.URL, "mqtts://"), TLS: s.TransientCertificate(pki.Identity{Tenant: tenant, Name: name, Role: role}), ID: name,
	})
	must(b, err)
	return conn
}

func deviceName(number int) string { return fmt.Sprint("device-", number) }

func streamOf(device string, messages int) load.Stream {
	stream := workload().Stream(0, device, time.Time{})
	stream.Messages = messages
	return stream
}

// publish is the workload with another number of messages.
func publish(b *testing.B, s *site.Site, messages int, brokers ...*site.Node) (started time.Time) {
	b.Helper()
	plan := workload()
	plan.Messages = messages
	return publishPlan(b, dialerOf(b, s, brokers...), plan)
}

// publishPlan returns once every message is acknowledged. It started when all were connected.
func publishPlan(b *testing.B, dial dialer, plan bench.Plan) (started time.Time) {
	b.Helper()
	return send(b, connect(dial, plan), plan)
}

func connect(dial dialer, plan bench.Plan) []*load.Conn {
	conns := make([]*load.Conn, plan.Publishers)
	for i := range conns {
		conns[i] = dial(deviceName(i), "device")
	}
	return conns
}

func send(b *testing.B, conns []*load.Conn, plan bench.Plan) (started time.Time) {
	b.Helper()
	publishing, ctx := errgroup.WithContext(b.Context())
	started = time.Now()
	for i, conn := range conns {
		publishing.Go(func() error {
			defer conn.Close()
			return conn.Publish(ctx, plan.Stream(i, deviceName(i), started))
		})
	}
	must(b, publishing.Wait())
	return started
}

// awaitStored returns the time at which messages held them all.
func awaitStored(b *testing.B, s *site.Site, messages int) (finished time.Time) {
	b.Helper()
	collection := s.Database.Collection("messages")
	for stored, grewAt := int64(0), time.Now(); stored < int64(messages); time.Sleep(20 * time.Millisecond) {
		// An exact count scans the collection. The estimate is exact on a server that has not crashed.
		count, err := collection.EstimatedDocumentCount(b.Context())
		must(b, err)
		finished = time.Now()
		if count > stored {
			stored, grewAt = count, finished
		} else if finished.Sub(grewAt) > time.Minute {
			b.Fatalf("storing stands still at %d of %d messages", stored, messages)
		}
	}
	return finished
}

func wantCount(b *testing.B, s *site.Site, messages int) {
	b.Helper()
	s.AwaitDrained()
	for name, want := range map[string]int{"messages": messages, "failed": 0} {
		count, err := s.Database.Collection(name).CountDocuments(b.Context(), bson.D{})
		must(b, err)
		if count != int64(want) {
			b.Fatalf("%s has %d documents, want %d", name, count, want)
		}
	}
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

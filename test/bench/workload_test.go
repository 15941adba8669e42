package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/test/bench/load"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// The workload.
const (
	publishers   = 50
	inFlight     = 64
	payloadBytes = 200
	tenant       = "1"
)

func dial(b *testing.B, s *site.Site, broker *site.Node, name, role string) *load.Conn {
	b.Helper()
	conn, err := load.Dial(b.Context(), load.Client{
		Address: strings.TrimPrefix(broker.URL, "mqtts://"), TLS: s.Certificate(pki.Identity{Tenant: tenant, Name: name, Role: role}), ID: name,
	})
	must(b, err)
	return conn
}

func deviceName(number int) string { return fmt.Sprint("device-", number) }

func streamOf(device string, messages int) load.Stream {
	return load.Stream{
		Topic: tenant + "/" + device + "/telemetry/reading", Tenant: tenant, Messages: messages, PayloadBytes: payloadBytes, QoS: 2, InFlight: inFlight,
	}
}

// publish deals the publishers out to the brokers, and returns once every message is acknowledged.
// It started when all were connected.
func publish(b *testing.B, s *site.Site, messages int, brokers ...*site.Node) (started time.Time) {
	b.Helper()
	conns := make([]*load.Conn, publishers)
	for i := range conns {
		conns[i] = dial(b, s, brokers[i%len(brokers)], deviceName(i), "device")
	}
	publishing, ctx := errgroup.WithContext(b.Context())
	started = time.Now()
	for i, conn := range conns {
		publishing.Go(func() error {
			defer conn.Close()
			return conn.Publish(ctx, streamOf(deviceName(i), messages/publishers))
		})
	}
	must(b, publishing.Wait())
	return started
}

// awaitStored returns the time at which messages held them all, and then checks the exact count.
func awaitStored(b *testing.B, s *site.Site, messages int) (finished time.Time) {
	b.Helper()
	collection := s.Database.Collection("messages")
	for stored, grewAt := int64(0), time.Now(); stored < int64(messages); time.Sleep(10 * time.Millisecond) {
		// An exact count scans the collection. The estimate is exact on a server that has not crashed.
		count, err := collection.EstimatedDocumentCount(b.Context())
		must(b, err)
		if finished = time.Now(); count > stored {
			stored, grewAt = count, finished
		} else if finished.Sub(grewAt) > time.Minute {
			b.Fatalf("storing stands still at %d of %d messages", stored, messages)
		}
	}
	s.AwaitDrained()
	for name, want := range map[string]int{"messages": messages, "failed": 0} {
		count, err := s.Database.Collection(name).CountDocuments(b.Context(), bson.D{})
		if must(b, err); count != int64(want) {
			b.Fatalf("%s has %d documents, want %d", name, count, want)
		}
	}
	return finished
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

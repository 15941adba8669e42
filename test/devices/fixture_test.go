//go:build long && unix

package devices

import (
	"encoding/json"
	"io"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// window is how many readings an example has in flight at most.
const window = 20

// device is a running example.
type device struct {
	*process.Process
	began time.Time
}

func startDevice(t *testing.T, s *site.Site, p program, brokers ...string) device {
	s.Run("certs", "issue", "pump", "--tenant", "1")
	began := time.Now()
	return device{process.Start(t, p.command(t, append([]string{s.Dir.PKI(), "1/pump", "10"}, brokers...)...)), began}
}

// readings returns the sorted IDs that the device has printed as "taken" or "acknowledged".
func (d device) readings(state string) (ids []string) {
	for line := range strings.Lines(d.Output()) {
		if id, found := strings.CutPrefix(line, state+" "); found {
			ids = append(ids, strings.TrimSpace(id))
		}
	}
	slices.Sort(ids)
	return ids
}

// worksThrough waits until a broker has taken more readings than one window holds, so some were acknowledged.
func (d device) worksThrough(broker *site.Node) {
	before := broker.Route().Backlog
	d.Until(broker.String()+" to take readings", func() bool { return broker.Route().Backlog > before+2*window })
}

// wantStoredOnce stops the device, starts the workers, and compares the store with what the device has printed.
// It returns how many further copies the brokers held.
func (d device) wantStoredOnce(t *testing.T, s *site.Site) (copies int) {
	t.Helper()
	d.Stop()
	taken := d.readings("taken")
	if acknowledged := d.readings("acknowledged"); !slices.Equal(acknowledged, taken) {
		t.Fatalf("%d readings were taken, and %d acknowledged", len(taken), len(acknowledged))
	}
	copies = -len(taken)
	for _, broker := range s.Running(site.Broker) {
		copies += int(broker.Route().Backlog)
	}
	s.Start(site.Ingest, "1")
	s.Start(site.Dedupe, "1")
	s.AwaitReady()
	s.AwaitDrained()
	if stored := d.stored(t, s); !slices.Equal(stored, taken) {
		t.Errorf("%d readings were acknowledged, and the %d that are stored are not the same", len(taken), len(stored))
	}
	failed, err := s.Database.Collection("failed").CountDocuments(t.Context(), bson.D{})
	must(t, err)
	if failed > 0 {
		t.Errorf("%d messages have failed", failed)
	}
	return copies
}

// stored checks each message in the store, and returns their sorted IDs.
func (d device) stored(t *testing.T, s *site.Site) (ids []string) {
	var messages []struct {
		ID, Tenant, Topic string
		Payload           []byte
		CreatedAt         time.Time `bson:"createdAt"`
	}
	cursor, err := s.Database.Collection("messages").Find(t.Context(), bson.D{})
	must(t, err)
	must(t, cursor.All(t.Context(), &messages))
	for _, m := range messages {
		var reading struct{ Celsius float64 }
		must(t, json.Unmarshal(m.Payload, &reading))
		inTime := m.CreatedAt.After(d.began.Add(-time.Second)) && m.CreatedAt.Before(time.Now())
		if m.Tenant != "1" || m.Topic != "1/pump/telemetry/temperature" || !inTime || reading.Celsius < 20 {
			t.Fatalf("a reading is stored as %+v", m)
		}
		ids = append(ids, m.ID)
	}
	slices.Sort(ids)
	return ids
}

// relay passes bytes between a device and a broker. While it is deaf, it loses the broker's.
type relay struct {
	address string
	deaf    atomic.Bool
}

func startRelay(t *testing.T, broker string) *relay {
	r := &relay{}
	r.address = testenv.Relay(t, func() (net.Conn, error) { return net.Dial("tcp", broker) }, func(near, far net.Conn) (up, down func()) {
		up = func() {
			_, _ = io.Copy(far, near)
			_ = far.Close()
		}
		down = func() {
			_, _ = io.Copy(lossyWriter{near, &r.deaf}, far)
			_ = near.Close()
		}
		return up, down
	})
	return r
}

type lossyWriter struct {
	to    io.Writer
	loses *atomic.Bool
}

func (w lossyWriter) Write(data []byte) (int, error) {
	if w.loses.Load() {
		return len(data), nil
	}
	return w.to.Write(data)
}

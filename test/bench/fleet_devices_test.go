package bench

import (
	"crypto/tls"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/ops/bench"
	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// fleet is many devices on one broker, each with its own certificate and a persistent session.
type fleet struct {
	devices []load.Client
	conns   []*load.Conn
	// resumed counts the handshakes that have used a session ticket.
	resumed atomic.Int64
}

func fleetSize() int { return scaled(5000) }

// newFleet makes devices like the model, and connects none.
func newFleet(b *testing.B, s *site.Site, model load.Client) *fleet {
	f := &fleet{devices: make([]load.Client, fleetSize()), conns: make([]*load.Conn, fleetSize())}
	for i := range f.devices {
		device := model
		device.ID = deviceName(i)
		device.TLS = s.TransientCertificate(pki.Identity{Tenant: tenant, Name: device.ID, Role: "device"})
		device.TLS.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		device.TLS.VerifyConnection = f.countResumed
		f.devices[i] = device
	}
	b.Cleanup(f.drop)
	return f
}

func (f *fleet) countResumed(state tls.ConnectionState) error {
	if state.DidResume {
		f.resumed.Add(1)
	}
	return nil
}

// connect dials so many devices at a time, and returns how long it took until the last was accepted.
func (f *fleet) connect(b *testing.B, atOnce int) time.Duration {
	var dialing errgroup.Group
	dialing.SetLimit(atOnce)
	started := time.Now()
	for i, device := range f.devices {
		dialing.Go(func() (err error) {
			f.conns[i], err = load.Dial(b.Context(), device)
			return err
		})
	}
	must(b, dialing.Wait())
	return time.Since(started)
}

// drop cuts every connection, as an outage of the network does.
func (f *fleet) drop() {
	for _, conn := range f.conns {
		if conn != nil {
			conn.Drop()
		}
	}
}

// fleetPlan has each device send so many messages, and wait for the end of each flow before the next.
func fleetPlan(each, qos int) bench.Plan {
	plan := bench.DefaultPlan()
	plan.Publishers, plan.Messages, plan.QoS, plan.InFlight = fleetSize(), each*fleetSize(), qos, 1
	return plan
}

// send returns once every flow is complete, with the wait for each acknowledgement in milliseconds.
func (f *fleet) send(b *testing.B, plan bench.Plan) (started time.Time, waits []float64) {
	var mutex sync.Mutex
	waits = make([]float64, 0, plan.Messages)
	publishing, ctx := errgroup.WithContext(b.Context())
	started = time.Now()
	for i, conn := range f.conns {
		stream := plan.Stream(i, deviceName(i), started)
		stream.Acknowledged = func(wait time.Duration) {
			mutex.Lock()
			defer mutex.Unlock()
			waits = append(waits, wait.Seconds()*1000)
		}
		publishing.Go(func() error { return conn.Publish(ctx, stream) })
	}
	must(b, publishing.Wait())
	return started, waits
}

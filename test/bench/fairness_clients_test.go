package bench

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"sync"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
)

const (
	// endless is a count of requests that only the end of a context cuts short.
	endless = math.MaxInt
	// loadLimit is how long a load of a fixed size may take.
	loadLimit = 45 * time.Second
	// subscriptionsEach is the most that a session may have by default.
	subscriptionsEach = 1000
)

// client resumes its TLS sessions, so that its connections cost the benchmark's own process little.
func (t *trial) client(tenant, name, role string) load.Client {
	settings := t.site.TransientCertificate(pki.Identity{Tenant: tenant, Name: name, Role: role})
	settings.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	return load.Client{Address: t.site.BrokerAddress(t.broker.Name), TLS: settings, ID: name}
}

// connect takes no refusal. The connection lasts until the trial ends.
func (t *trial) connect(client load.Client) *load.Conn {
	t.Helper()
	conn, err := load.Dial(t.Context(), client)
	must(t.B, err)
	t.Cleanup(conn.Drop)
	return conn
}

// clients are the noisy tenant's, each with a certificate and so a rate of its own.
func (t *trial) clients(count int, role string) []load.Client {
	clients := make([]load.Client, count)
	for i := range clients {
		clients[i] = t.client(noisyTenant, deviceName(i), role)
	}
	return clients
}

// sessionsOf gives one certificate several client IDs.
func sessionsOf(client load.Client, count int) []load.Client {
	clients := make([]load.Client, count)
	for i := range clients {
		clients[i] = client
		clients[i].ID = fmt.Sprint("session-", i)
	}
	return clients
}

// connectAll is connect for many clients.
func (t *trial) connectAll(clients []load.Client) []*load.Conn {
	t.Helper()
	conns := make([]*load.Conn, len(clients))
	dialing, ctx := errgroup.WithContext(t.Context())
	dialing.SetLimit(8)
	for i, client := range clients {
		dialing.Go(func() (err error) {
			conns[i], err = load.Dial(ctx, client)
			if err == nil {
				t.Cleanup(conns[i].Drop)
			}
			return err
		})
	}
	must(t.B, dialing.Wait())
	return conns
}

// task is the work of one of several clients.
type task func(ctx context.Context, number int) (load.Tally, error)

// runTasks runs count tasks, so many at once, and sums their tallies. It cuts them short at the limit.
func (t *trial) runTasks(limit time.Duration, count, atOnce int, do task) (sum load.Tally) {
	t.Helper()
	timed, cancel := context.WithCancel(t.Context())
	defer cancel()
	// With a deadline in the context, a dial could time out just before the context says that it has ended.
	defer time.AfterFunc(limit, cancel).Stop()
	running, ctx := errgroup.WithContext(timed)
	running.SetLimit(atOnce)
	var mutex sync.Mutex
	for number := 0; number < count && ctx.Err() == nil; number++ {
		running.Go(func() error {
			tally, err := do(ctx, number)
			mutex.Lock()
			defer mutex.Unlock()
			sum.Add(tally)
			if ctx.Err() != nil {
				err = nil
			}
			return err
		})
	}
	must(t.B, running.Wait())
	return sum
}

// offerSteadily keeps up a number of requests a second for the window. The broker may slow or refuse
// them, but it must grant some.
func (t *trial) offerSteadily(conn *load.Conn, perSecond int, packet func(int, uint16) io.WriterTo) {
	t.Helper()
	requests := load.Requests{Count: endless, InFlight: math.MaxUint16, Interval: time.Second / time.Duration(perSecond), Packet: packet}
	tally := t.offerFromAll([]*load.Conn{conn}, requests)
	t.wantLoad("publishes", tally, tally.Sent >= min(perSecond*int(window.Seconds())/2, 1000))
}

// offerFromAll has each connection send requests for the window, and ends the connections.
func (t *trial) offerFromAll(conns []*load.Conn, requests load.Requests) load.Tally {
	t.Helper()
	return t.runTasks(*window, len(conns), len(conns), func(ctx context.Context, i int) (load.Tally, error) { return conns[i].Offer(ctx, requests) })
}

// subscribeAll has all connections send one SUBSCRIBE at once, each with so many filters.
func (t *trial) subscribeAll(conns []*load.Conn, filters int, qos byte, filter func(session, number int) string) {
	t.Helper()
	tally := t.runTasks(loadLimit, len(conns), len(conns), func(ctx context.Context, session int) (load.Tally, error) {
		return conns[session].Offer(ctx, subscription(session, filters, qos, filter))
	})
	t.wantLoad("subscriptions", tally, tally.Granted+tally.Refused == len(conns)*filters)
}

// wantLoad keeps a case from passing by doing nothing, and notes what the broker made of its load.
func (t *trial) wantLoad(what string, tally load.Tally, enough bool) {
	t.Helper()
	target.Note(t.label(what+" granted"), "%.0f", float64(tally.Granted))
	if tally.Refused > 0 {
		target.Note(t.label(what+" refused"), "%.0f", float64(tally.Refused))
	}
	if !enough || tally.Granted == 0 {
		t.Errorf("the load of %s did not happen: %+v", what, tally)
	}
}

func publishPacket(packetID uint16, topic string, payload []byte) *packets.Publish {
	return &packets.Publish{PacketID: packetID, QoS: 1, Topic: topic, Payload: payload, Properties: &packets.Properties{}}
}

func subscribePacket(packetID uint16, qos byte, filters ...string) *packets.Subscribe {
	subscribe := &packets.Subscribe{PacketID: packetID, Properties: &packets.Properties{}}
	for _, filter := range filters {
		subscribe.Subscriptions = append(subscribe.Subscriptions, packets.SubOptions{Topic: filter, QoS: qos})
	}
	return subscribe
}

// subscription is one SUBSCRIBE with count filters.
func subscription(session, count int, qos byte, filter func(session, number int) string) load.Requests {
	filters := make([]string, count)
	for number := range filters {
		filters[number] = filter(session, number)
	}
	return load.Requests{Count: 1, Packet: func(_ int, packetID uint16) io.WriterTo { return subscribePacket(packetID, qos, filters...) }}
}

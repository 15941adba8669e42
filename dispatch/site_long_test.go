//go:build long

package dispatch

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	server "github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/ingest"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// site is the brokers a and b and a store. Tests start the workers that they need.
type site struct {
	t         *testing.T
	db        *storetest.Database
	authority *brokertest.Authority
	brokers   map[string]*brokertest.Broker
	settings  command.Settings
	logger    *slog.Logger
}

func newSite(t *testing.T, db *storetest.Database) *site {
	s := &site{t: t, db: db, authority: brokertest.NewAuthority(t), brokers: map[string]*brokertest.Broker{}, logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
	s.settings = command.Settings{Commands: config.DefaultCommands(), MaxBytes: 1000}
	s.settings.Filter = "+/+/commands/#"
	for _, name := range []string{"a", "b"} {
		s.brokers[name] = brokertest.Start(t, s.authority, func(o *server.Options) { o.Name, o.Commands = name, s.settings.Commands })
	}
	return s
}

func newSQLiteSite(t *testing.T) *site {
	t.Parallel()
	return newSite(t, storetest.New(t, "sqlite"))
}

func (s *site) ingest(broker string) {
	w, err := ingest.New(ingest.Options{
		Name: broker, Brokers: []ingest.Broker{{Name: broker, URL: s.brokers[broker].URL(), TLS: s.authority.Ingest(s.t)}},
		Commands: s.settings, Intake: command.NewIntake(s.db, s.logger), Store: s.db, Logger: s.logger,
	})
	storetest.Must(s.t, err)
	storetest.Start(s.t, w.Run)
}

func (s *site) dispatch(name string, adjust func(*timing)) (_ *Worker, stop func()) {
	options := Options{Name: name, Store: s.db, Logger: s.logger, Configuration: Configuration{Settings: s.settings}}
	for _, name := range []string{"a", "b"} {
		options.Brokers = append(options.Brokers, Broker{Name: name, Client: s.brokers[name].Admin()})
	}
	w, err := New(options)
	storetest.Must(s.t, err)
	if adjust != nil {
		adjust(&w.timing)
	}
	return w, storetest.Start(s.t, w.Run)
}

func (s *site) startAll() {
	s.ingest("a")
	s.ingest("b")
	s.dispatch("one", nil)
}

func (s *site) send(r command.Request) {
	r.Tenant, r.Device, r.QoS, r.Via = "1", "pump", 1, store.ViaSend
	_, err := command.NewQueue(s.db).Send(s.t.Context(), s.settings, r)
	storetest.Must(s.t, err)
}

func (s *site) publish(broker string, p *paho.Publish) {
	office := brokertest.Paho(s.t, s.brokers[broker].Addr(), s.authority.Client(s.t, "1", "office", "application"), "office")
	_, err := office.Publish(s.t.Context(), p)
	storetest.Must(s.t, err)
}

func (s *site) commands() (all []store.Command) {
	storetest.Must(s.t, s.db.Commands(s.t.Context(), store.CommandQuery{}, func(c store.Command) error {
		all = append(all, c)
		return nil
	}))
	return all
}

// awaitStates takes each command as payload:state.
func (s *site) awaitStates(wanted ...string) {
	s.t.Helper()
	var last []string
	testenv.Eventually(s.t, fmt.Sprint(wanted), func() bool {
		var states []string
		for _, c := range s.commands() {
			states = append(states, string(c.Payload)+":"+string(c.State))
		}
		if !slices.Equal(states, last) {
			s.t.Log(states)
		}
		last = states
		return slices.Equal(states, wanted)
	})
}

func (s *site) awaitProblem(is func(string) bool) {
	s.t.Helper()
	testenv.Eventually(s.t, "the worker's problem", func() bool {
		return slices.ContainsFunc(s.db.Status().Workers, func(w store.WorkerStatus) bool { return w.Role == "dispatch" && is(w.Problem) })
	})
}

// pump is the device of that name, over all its connections. It acknowledges all but the payload "poison".
type pump struct {
	site  *site
	mutex sync.Mutex
	got   []*paho.Publish
}

func (p *pump) connect(broker, filter string) (hangUp func()) {
	t := p.site.t
	conn, err := (&tls.Dialer{Config: p.site.authority.Device(t, "1", "pump")}).DialContext(t.Context(), "tcp", p.site.brokers[broker].Addr())
	storetest.Must(t, err)
	client := paho.NewClient(paho.ClientConfig{
		Conn: packets.NewThreadSafeConn(conn), EnableManualAcknowledgment: true, SendAcksInterval: time.Millisecond,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			p.mutex.Lock()
			defer p.mutex.Unlock()
			p.got = append(p.got, r.Packet)
			if string(r.Packet.Payload) == "poison" {
				return true, nil
			}
			return true, r.Client.Ack(r.Packet)
		}},
	})
	_, err = client.Connect(t.Context(), &paho.Connect{ClientID: "pump", CleanStart: true})
	storetest.Must(t, err)
	_, err = client.Subscribe(t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: 2}}})
	storetest.Must(t, err)
	hangUp = func() {
		_ = conn.Close() // the broker may have closed it
		<-client.Done()
	}
	t.Cleanup(hangUp)
	return hangUp
}

func (p *pump) received() []*paho.Publish {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Clone(p.got)
}

func (p *pump) payloads() string {
	var all []string
	for _, got := range p.received() {
		all = append(all, string(got.Payload))
	}
	return fmt.Sprint(all)
}

func (p *pump) await(count int) {
	p.site.t.Helper()
	testenv.Eventually(p.site.t, fmt.Sprint(count, " commands at the device"), func() bool { return len(p.received()) >= count })
}

// Package brokertest runs real brokers on loopback for tests.
package brokertest

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// Broker is a running broker. Its methods are for one goroutine at a time.
type Broker struct {
	t       testing.TB
	options broker.Options
	admin   *admin.Client
	running *broker.Broker
	stop    func()
	logs    logs
}

// Start runs a broker with the channel, route and roles that init writes, until the test ends.
// adjust may change its options, or be nil.
func Start(t testing.TB, authority *Authority, adjust func(*broker.Options)) *Broker {
	t.Helper()
	const telemetry = "+/+/telemetry/#"
	b := &Broker{t: t, options: broker.Options{
		Name: "a", Dir: t.TempDir(), Admin: FreeAddress(t), TLS: authority.server(t),
		CAFile: authority.Files(t, pki.Admin()).CA, Limits: config.DefaultLimits(),
		Listeners: map[string]config.Listener{
			"mqtts": {Address: FreeAddress(t), TLS: config.TLSMutual, Auth: []config.AuthMethod{config.AuthX509}},
		},
		Channels: map[string]config.Channel{
			"telemetry": {Type: config.ChannelAppend, Filter: telemetry, Ack: config.AckDisk, Retention: config.Retention{Age: 168 * time.Hour, Bytes: 10 << 30}},
		},
		Routes: map[string]config.Route{"telemetry": {Filter: telemetry, Policy: config.PolicyStrict}},
		Roles: map[string]config.Role{
			"device":      {Type: config.ClientDevice, Publish: []string{"{tenant}/{name}/telemetry/#"}, Subscribe: []string{"{tenant}/{name}/commands/#"}},
			"application": {Type: config.ClientApplication, Publish: []string{"{tenant}/#"}, Subscribe: []string{"{tenant}/#"}},
		},
	}}
	b.options.Logger = slog.New(slog.NewTextHandler(io.MultiWriter(t.Output(), &b.logs), nil))
	b.options.Reload = func() (broker.Options, error) { return cloneOptions(b.options), nil }
	b.admin = admin.NewClient("https://"+b.options.Admin, authority.client(t, pki.Admin()))
	t.Cleanup(b.Stop)
	b.Restart(adjust)
	return b
}

// FreeAddress reserves a loopback port until the test ends.
func FreeAddress(t testing.TB) string { return fmt.Sprintf("127.0.0.1:%d", testenv.FreePort(t)) }

// Addr is the host and port of the listener mqtts.
func (b *Broker) Addr() string { return b.options.Listeners["mqtts"].Address }

// URL is Addr as mqtts://host:port.
func (b *Broker) URL() string { return "mqtts://" + b.Addr() }

// Admin returns a client of the admin API.
func (b *Broker) Admin() *admin.Client { return b.admin }

// Status asks the admin API.
func (b *Broker) Status() model.Status {
	b.t.Helper()
	status, err := b.admin.Status(context.Background())
	if err != nil {
		b.t.Fatal(err)
	}
	return status
}

// Stop shuts the broker down, if it runs.
func (b *Broker) Stop() {
	if b.stop != nil {
		b.admin.Close()
		b.stop()
		b.stop = nil
	}
}

// Restart stops the broker if it runs, and starts it on the same journal and ports.
func (b *Broker) Restart(adjust func(*broker.Options)) {
	b.t.Helper()
	b.Stop()
	if adjust != nil {
		adjust(&b.options)
	}
	running, err := broker.New(cloneOptions(b.options))
	if err != nil {
		b.t.Fatal(err)
	}
	b.running = running
	ctx, cancel := context.WithCancel(context.Background())
	result := make(chan error, 1)
	go func() { result <- running.Run(ctx) }()
	b.stop = func() {
		cancel()
		if err := <-result; err != nil {
			b.t.Error(err)
		}
	}
}

// Reload has the running broker take the options that adjust leaves.
func (b *Broker) Reload(adjust func(*broker.Options)) error {
	adjust(&b.options)
	return b.running.Reload(context.Background())
}

// cloneOptions copies the maps, so that a test can change its own while a broker runs.
func cloneOptions(o broker.Options) broker.Options {
	o.Listeners, o.Channels, o.Routes = maps.Clone(o.Listeners), maps.Clone(o.Channels), maps.Clone(o.Routes)
	o.Roles, o.Tenants, o.Peers = maps.Clone(o.Roles), maps.Clone(o.Tenants), maps.Clone(o.Peers)
	o.PeerTenants = maps.Clone(o.PeerTenants)
	return o
}

// Logs returns all that the broker has logged.
func (b *Broker) Logs() string {
	b.logs.mutex.Lock()
	defer b.logs.mutex.Unlock()
	return b.logs.text.String()
}

type logs struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (l *logs) Write(line []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.text.Write(line)
}

// Authority is a CA in a temporary folder.
type Authority struct{ ca *pki.Authority }

// NewAuthority makes a CA.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	ca, err := pki.EnsureAuthority(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return &Authority{ca}
}

// Files returns the identity's certificate and key, which it issues on first use.
func (a *Authority) Files(t testing.TB, id pki.Identity, hosts ...string) pki.Files {
	t.Helper()
	files, err := a.ca.Issue(id, hosts...)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// Replace gives the identity a new certificate and key.
func (a *Authority) Replace(t testing.TB, id pki.Identity) pki.Files {
	t.Helper()
	files, err := a.ca.Replace(id)
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// Client returns the TLS configuration of a client with any role.
func (a *Authority) Client(t testing.TB, tenant, name, role string) *tls.Config {
	t.Helper()
	return a.client(t, pki.Identity{Tenant: tenant, Name: name, Role: role})
}

// Device returns the TLS configuration of a device.
func (a *Authority) Device(t testing.TB, tenant, name string) *tls.Config {
	t.Helper()
	return a.Client(t, tenant, name, "device")
}

// Ingest returns the TLS configuration of ingest.
func (a *Authority) Ingest(t testing.TB) *tls.Config {
	t.Helper()
	return a.client(t, pki.Ingest())
}

func (a *Authority) client(t testing.TB, id pki.Identity) *tls.Config {
	t.Helper()
	settings, err := pki.ClientConfig(a.Files(t, id))
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func (a *Authority) server(t testing.TB) *tls.Config {
	t.Helper()
	settings, err := pki.ServerConfig(a.Files(t, pki.Broker("a"), config.DefaultHosts()...))
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

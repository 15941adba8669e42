package holdfasttest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// Device opens a client with the role "device", which is closed when t ends. The tenant is an integer or a UUID.
// Each adjust may change the client's options first, as to add subscriptions. Unless a broker is stopped, Device
// returns once those are granted.
//
// A name keeps its certificate and its outbox. So to restart a device, close it and call Device again.
func (s *Site) Device(t testing.TB, tenant, name string, adjust ...func(*client.Options)) *client.Client {
	t.Helper()
	return s.openClient(t, pki.Identity{Tenant: tenant, Name: name, Role: "device"}, adjust)
}

// Application is Device for the role "application", which may publish and subscribe to all of its tenant's topics.
func (s *Site) Application(t testing.TB, tenant, name string, adjust ...func(*client.Options)) *client.Client {
	t.Helper()
	return s.openClient(t, pki.Identity{Tenant: tenant, Name: name, Role: "application"}, adjust)
}

func (s *Site) openClient(t testing.TB, asked pki.Identity, adjust []func(*client.Options)) *client.Client {
	t.Helper()
	id, certificate, err := s.issue(asked)
	must(t, err)
	label := fmt.Sprintf("%s %s of tenant %s", id.Role, id.Name, id.Tenant)
	options := client.Options{
		Brokers: s.urlsOf(func(b config.Broker) bool { return config.Serves(b.Tenants, id.Tenant) }),
		TLS:     certificate.TLS,
		Dir:     filepath.Join(s.Dir(), "outboxes", id.Tenant, id.Name),
		Logger:  s.in.Log.With("client", id.Name, "tenant", id.Tenant),
	}
	for _, change := range adjust {
		change(&options)
	}
	if len(options.Brokers) == 0 {
		t.Fatalf("holdfasttest: no broker serves tenant %s with mutual TLS; add it to a broker's tenants in WithConfig", id.Tenant)
	}
	opened, err := client.Open(options)
	if errors.Is(err, client.ErrLocked) {
		t.Fatalf("holdfasttest: %s is open already; close that client first, or choose another name", label)
	}
	must(t, err)
	s.clients.add(label, opened)
	t.Cleanup(func() {
		s.clients.remove(label, opened)
		if err := opened.Close(); err != nil {
			t.Errorf("holdfasttest: cannot close %s: %v", label, err)
		}
	})
	if len(options.Subscriptions) > 0 && len(s.node.RunningBrokers()) == len(s.in.OwnBrokerNames()) {
		ctx, cancel := context.WithTimeout(s.running, s.timeout)
		defer cancel()
		if err := opened.WaitSubscribed(ctx); err != nil {
			t.Fatalf("holdfasttest: %s is not subscribed: %v", label, err)
		}
	}
	return opened
}

// openClients are kept so that a wait that times out can say which of them holds a message back.
type openClients struct {
	mutex   sync.Mutex
	byLabel map[string]*client.Client
}

func (o *openClients) add(label string, c *client.Client) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.byLabel == nil {
		o.byLabel = map[string]*client.Client{}
	}
	o.byLabel[label] = c
}

func (o *openClients) remove(label string, c *client.Client) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.byLabel[label] == c {
		delete(o.byLabel, label)
	}
}

// troubles has a line for each client with a message that no broker has acknowledged.
func (o *openClients) troubles() (lines []string) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, label := range slices.Sorted(maps.Keys(o.byLabel)) {
		status := o.byLabel[label].Status()
		if status.Pending+status.GivenUp == 0 {
			continue
		}
		line := fmt.Sprintf("%s has %d pending and %d given up in its outbox", label, status.Pending, status.GivenUp)
		if status.Err != nil {
			line += ": " + status.Err.Error()
		}
		lines = append(lines, line)
	}
	return lines
}

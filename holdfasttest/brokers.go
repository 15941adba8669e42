package holdfasttest

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// URLs has each broker's mqtts://host:port, in the order of their names. It suits client.Options.Brokers.
func (s *Site) URLs() []string { return s.urlsOf(func(config.Broker) bool { return true }) }

func (s *Site) urlsOf(wanted func(config.Broker) bool) (urls []string) {
	for _, name := range s.in.BrokerNames() {
		if broker := s.in.Brokers[name]; wanted(broker) && broker.DialURL() != "" {
			urls = append(urls, broker.DialURL())
		}
	}
	return urls
}

// Address is the host:port of one listener. Each broker has the listener "mqtts", and WithConfig can add others.
func (s *Site) Address(t testing.TB, broker, listener string) string {
	t.Helper()
	own := s.in.OwnBrokerNames()
	if !slices.Contains(own, broker) {
		t.Fatalf("holdfasttest: no broker %q runs here; choose from [%s]", broker, strings.Join(own, ", "))
	}
	listeners := s.in.Brokers[broker].Listeners
	found, known := listeners[listener]
	if !known {
		t.Fatalf("holdfasttest: broker %s has no listener %q; choose from [%s], or add it with WithConfig",
			broker, listener, strings.Join(slices.Sorted(maps.Keys(listeners)), ", "))
	}
	return found.Address
}

// StopBroker stops a broker in good order, and its clients lose their connections. What it has acknowledged
// and not yet handed on is stored once it runs again. Its ports stay reserved, and close each connection at once.
func (s *Site) StopBroker(t testing.TB, name string) {
	t.Helper()
	must(t, s.node.StopBroker(name))
}

// StartBroker starts a stopped broker with the same data and addresses, and waits until it is ready.
func (s *Site) StartBroker(t testing.TB, name string) {
	t.Helper()
	must(t, s.node.StartBroker(name))
	s.await(t, "broker "+name+" to be ready", func(ctx context.Context) error {
		_, err := s.sources.Fleet.Only(name).Lag(ctx)
		return err
	})
}

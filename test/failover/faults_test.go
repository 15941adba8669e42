//go:build long

package failover

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// reach says how much a fault takes away, and so what must go on while it lasts.
type reach int

const (
	// onePart may hold no message back for long.
	onePart reach = iota
	// oneBroker keeps the messages on its disk until it is back, but new ones must be stored.
	oneBroker
	// noStorage stops storing, but devices must get their acknowledgements.
	noStorage
	// everything must only lose nothing.
	everything
)

type fault struct {
	name  string
	reach reach
	// inject returns the cure. After onePart and oneBroker, that comes only once storing has resumed without it.
	inject func(*testing.T, *plant) (cure func())
}

// The ingest faults come first, while both brokers have devices.
var faults = []fault{
	{"Kill an ingest with messages in flight", onePart, func(t *testing.T, p *plant) func() {
		p.freeze(t, "ingest-1")
		time.Sleep(300 * time.Millisecond) // for deliveries to pile up unacknowledged
		return p.killed(t, "ingest-1")
	}},
	{"Cut an ingest off from a broker", onePart, func(t *testing.T, p *plant) func() {
		return p.cutUntilNoticed(t, "ingest-1", p.busierBroker())
	}},
	{"Cut an ingest off from the database", onePart, func(t *testing.T, p *plant) func() {
		return p.cutUntilNoticed(t, "ingest-2", "database")
	}},
	{"Kill a broker", oneBroker, func(t *testing.T, p *plant) func() { return p.killed(t, p.busierBroker()) }},
	{"Freeze a broker", oneBroker, func(t *testing.T, p *plant) func() { return p.freeze(t, p.busierBroker()) }},
	{"Kill a dedupe that holds a lease", onePart, func(t *testing.T, p *plant) func() {
		p.freezeWithLease(t)
		defer p.awaitLeasesTaken(t)
		return p.killed(t, "dedupe-1")
	}},
	{"Freeze a dedupe beyond its lease", onePart, func(t *testing.T, p *plant) func() {
		defer p.awaitLeasesTaken(t)
		return p.freezeWithLease(t)
	}},
	{"Kill a heartbeat while a lease runs out", onePart, func(t *testing.T, p *plant) func() {
		thaw, revive := p.freezeWithLease(t), p.killed(t, "heartbeat-1")
		p.awaitLeasesTaken(t)
		return func() { thaw(); revive() }
	}},
	{"Kill the MongoDB primary", onePart, func(t *testing.T, p *plant) func() { return p.killed(t, p.primary(t)) }},
	{"Freeze the MongoDB primary", onePart, func(t *testing.T, p *plant) func() { return p.freeze(t, p.primary(t)) }},
	{"Stop the whole database for a minute", noStorage, func(t *testing.T, p *plant) func() {
		p.stop(t, members...)
		minute := time.After(time.Minute)
		if status := p.run(t, "docker compose run --rm holdfast status"); !strings.Contains(status, "holdfast is degraded") {
			t.Errorf("without a database, the status is:\n%s", status)
		}
		<-minute
		return func() { p.start(t, members...) }
	}},
	{"Replace every container, one by one", oneBroker, func(t *testing.T, p *plant) func() {
		before := p.containerIDs(t)
		p.run(t, documented(t, "A rolling upgrade"))
		for service, id := range p.containerIDs(t) {
			if id == before[service] {
				t.Errorf("the upgrade left %s as it was", service)
			}
		}
		return func() {}
	}},
	{"Kill every container at once", everything, func(t *testing.T, p *plant) func() { return p.killed(t, services...) }},
	{"Compose down, then up", everything, func(t *testing.T, p *plant) func() {
		p.run(t, "docker compose down")
		return func() { p.run(t, "docker compose up --wait") }
	}},
}

func (p *plant) killed(t *testing.T, names ...string) (revive func()) {
	t.Helper()
	p.kill(t, names...)
	return func() { p.start(t, names...) }
}

// cutUntilNoticed shows that the cut is real, and that the health check tells of it.
func (p *plant) cutUntilNoticed(t *testing.T, service, network string) (mend func()) {
	t.Helper()
	mend = p.cut(t, service, network)
	eventually(t, func() error {
		if err := p.probe(t, service); err == nil || !strings.Contains(err.Error(), "not ready") {
			return fmt.Errorf("%s is cut off from %s, and its probe does not say \"not ready\": %v", service, network, err) //nolint:errorlint // err may be nil
		}
		return nil
	})
	return mend
}

func (s *stack) containerIDs(t *testing.T) map[string]string {
	t.Helper()
	ids := map[string]string{}
	for _, service := range services {
		ids[service] = s.container(t, service).ID
	}
	return ids
}

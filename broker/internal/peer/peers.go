// Package peer exchanges revocations and credentials with the other brokers, through their admin APIs.
package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

const (
	// exchangeInterval lets a revocation reach a broker that its command missed within five seconds.
	exchangeInterval = 2 * time.Second
	// exchangeTimeout ends a slow exchange. No work is lost, since the next goes on from what this one merged.
	exchangeTimeout = 5 * time.Second
	// startPatience is how long a silent peer can hold the listeners back.
	startPatience = 2 * time.Second
	// statusPatience stays well below the time that "holdfast status" waits.
	statusPatience = time.Second
)

// Records are this broker's revocations and credentials.
type Records interface {
	Registry() *access.Registry
	Merge(records access.Records, by string) (access.Records, error)
}

// Options are what Peers need of their broker.
type Options struct {
	// Targets returns the other brokers' admin URLs by name, and how to reach them. A reload can change both.
	Targets func() (urls map[string]string, secure *tls.Config)
	Records Records
	Logger  *slog.Logger
}

// Peers keeps a broker's records in step with those of the others.
type Peers struct {
	options   Options
	stopped   context.Context
	ready     chan struct{}
	exchanges sync.WaitGroup

	mutex  sync.Mutex
	byName map[string]*peer
	// reached is set by the first exchange that succeeds.
	reached bool
}

type peer struct {
	url    string
	tls    *tls.Config
	client *admin.Client
	// busy is closed when the exchange under way ends, and is nil between exchanges.
	busy chan struct{}
	// failure is that of the last exchange.
	failure error
}

// New contacts no one. Exchanges go on from Run until stopped ends.
func New(stopped context.Context, options Options) *Peers {
	return &Peers{options: options, stopped: stopped, ready: make(chan struct{}), byName: map[string]*peer{}}
}

// Run returns once stopped and every exchange have ended.
func (p *Peers) Run() {
	defer p.close()
	p.exchangeWithAll(startPatience)
	close(p.ready)
	ticker := time.NewTicker(exchangeInterval)
	defer ticker.Stop()
	for {
		select {
		case <-p.stopped.Done():
			return
		case <-ticker.C:
			p.startExchanges()
		}
	}
}

// Ready is closed once the first exchanges have ended, or have taken too long. Until then the broker
// may lack the revocations that it missed while it was down.
func (p *Peers) Ready() <-chan struct{} { return p.ready }

func (p *Peers) exchangeWithAll(patience time.Duration) {
	ctx, cancel := context.WithTimeout(p.stopped, patience)
	defer cancel()
	for _, ended := range p.startExchanges() {
		select {
		case <-ended:
		case <-ctx.Done():
		}
	}
}

// startExchanges runs one exchange at a time with each peer, so that a silent one delays no other.
func (p *Peers) startExchanges() (ends []chan struct{}) {
	urls, secure := p.options.Targets()
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.stopped.Err() != nil {
		return nil
	}
	for name, other := range p.byName {
		if other.busy == nil && (other.url != urls[name] || other.tls != secure) {
			other.client.Close()
			delete(p.byName, name)
		}
	}
	for name, url := range urls {
		other := p.byName[name]
		if other == nil {
			other = &peer{url: url, tls: secure, client: admin.NewClient(url, secure)}
			p.byName[name] = other
		}
		if other.busy == nil {
			other.busy = make(chan struct{})
			p.exchanges.Go(func() { p.exchange(name, other) })
		}
		ends = append(ends, other.busy)
	}
	return ends
}

func (p *Peers) exchange(name string, other *peer) {
	ctx, cancel := context.WithTimeout(p.stopped, exchangeTimeout)
	defer cancel()
	err := admin.Exchange{
		Client: other.client, Broker: name, Registry: p.options.Records.Registry(),
		Merge: func(records access.Records) (access.Records, error) {
			return p.options.Records.Merge(records, pki.Broker(name).Name)
		},
	}.Sync(ctx)
	if err != nil {
		// The next exchange then connects anew, and presents the certificate that the broker has by then.
		other.client.Close()
	}

	p.mutex.Lock()
	defer p.mutex.Unlock()
	const failing = "cannot exchange revocations and credentials with a peer, and will keep trying"
	switch {
	case p.stopped.Err() != nil:
	case err != nil:
		p.options.Logger.Warn(failing, "peer", name, "error", err)
	case other.failure != nil:
		p.options.Logger.Info("exchanging revocations and credentials with a peer again", slog.String("peer", name), logging.Ends(failing))
	}
	close(other.busy)
	other.busy, other.failure = nil, err
	p.reached = p.reached || err == nil
}

// Faults says why the broker is degraded.
func (p *Peers) Faults() []string {
	if len(p.faults()) > 0 {
		// A peer that started a moment after this broker is no fault.
		p.exchangeWithAll(statusPatience)
	}
	return p.faults()
}

func (p *Peers) faults() (faults []string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	var causes []string
	for _, name := range slices.Sorted(maps.Keys(p.byName)) {
		failure := p.byName[name].failure
		if failure != nil {
			causes = append(causes, fmt.Sprintf("broker %s: %v", name, failure))
		}
		if refusal, ok := errors.AsType[*admin.Refusal](failure); ok && refusal.Code == http.StatusForbidden {
			faults = append(faults, fmt.Sprintf("broker %s refuses this broker's certificate, so they exchange no revocations or credentials; its log says why", name))
		}
	}
	if !p.reached && len(causes) > 0 && len(causes) == len(p.byName) {
		faults = append(faults, fmt.Sprintf("it has reached no other broker since it started, and may lack revocations and credentials (%s); start one, or correct its admin_url", strings.Join(causes, "; ")))
	}
	return faults
}

// close needs stopped to have ended. startExchanges checks that under the mutex, so no exchange starts during the wait.
func (p *Peers) close() {
	p.mutex.Lock()
	peers := slices.Collect(maps.Values(p.byName))
	p.mutex.Unlock()
	p.exchanges.Wait()
	for _, other := range peers {
		other.client.Close()
	}
}

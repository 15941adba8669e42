// Package link keeps a connection to each other broker, through that broker's admin port. The hub decides what
// is said on it. Of two brokers, the one whose name sorts first connects, and the other asks it to.
package link

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

const (
	// settlePatience is how long a silent peer can hold a start or a reload back.
	settlePatience = time.Second
	settlePause    = 2 * time.Millisecond
	// downPatience keeps a peer that is restarting out of the warnings.
	downPatience = 5 * time.Second
)

// Options are what the links need of their broker.
type Options struct {
	Name  string
	Queue *events.Queue
	// Targets returns the peers' admin URLs by name, and how to reach them. There are none while the link is off.
	Targets func() (urls map[string]string, secure *tls.Config)
	// IsOn reports whether the broker has the link, even if with no peer yet.
	IsOn func() bool
	// Identify says whose certificate a connection has, if that still holds.
	Identify func(*tls.ConnectionState) (rights.Identity, error)
	Now      func() time.Time
	Logger   *slog.Logger
}

// Links are a broker's links to all its peers.
type Links struct {
	options Options
	stopped context.Context
	running sync.WaitGroup

	mutex  sync.Mutex
	byName map[string]*peer
}

// New contacts no one before Update.
func New(stopped context.Context, options Options) *Links {
	return &Links{options: options, stopped: stopped, byName: map[string]*peer{}}
}

// Update follows the start and each reload. It returns once each link is up or has failed, or that has taken too long.
func (l *Links) Update() {
	began := time.Now()
	peers := l.retarget()
	isUnsettled := func(p *peer) bool { return !p.isSettledSince(began) }
	for slices.ContainsFunc(peers, isUnsettled) && time.Since(began) < settlePatience && l.stopped.Err() == nil {
		time.Sleep(settlePause)
	}
}

func (l *Links) retarget() []*peer {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.stopped.Err() != nil {
		return nil
	}
	urls, _ := l.options.Targets()
	for name, p := range l.byName {
		if urls[name] != p.url {
			p.stop()
			<-p.done // so that the hub never hears from two of one name
			delete(l.byName, name)
		}
	}
	for name, url := range urls {
		if known := l.byName[name]; known != nil {
			known.retryNow()
			continue
		}
		p := newPeer(l.stopped, &l.options, name, url)
		l.byName[name] = p
		l.running.Go(p.run)
	}
	return slices.Collect(maps.Values(l.byName))
}

// Wait returns once stopped and every connection have ended.
func (l *Links) Wait() {
	<-l.stopped.Done()
	l.retarget() // no peer starts after this
	l.running.Wait()
}

// Recheck follows a revocation, and ends the links that it forbids.
func (l *Links) Recheck() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, p := range l.byName {
		p.recheck()
	}
}

func (l *Links) withIdentity(id rights.Identity) *peer {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for name, p := range l.byName {
		if isBroker(id, name) {
			return p
		}
	}
	return nil
}

func isBroker(id rights.Identity, name string) bool {
	return id.IsPeer() && id.Name == pki.Broker(name).Name
}

// Describe adds what the connections know to what the hub knows of the peers.
func (l *Links) Describe(peers []model.LinkPeer) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for i := range peers {
		if p := l.byName[peers[i].Broker]; p != nil {
			p.describe(&peers[i])
		}
	}
}

// Warnings name the links that have been down for a while, and the clocks that differ.
func Warnings(peers []model.LinkPeer, now time.Time) (warnings []string) {
	for _, p := range peers {
		if !p.Up && p.Problem != "" && now.Sub(p.Since) > downPatience {
			warnings = append(warnings, fmt.Sprintf("its link to broker %s is down, so live subscribers and retained values are each broker's own: %s", p.Broker, p.Problem))
		}
		if p.Up && p.ClocksDiffer() {
			warnings = append(warnings, fmt.Sprintf("the clock of broker %s differs from its own by %+.1f s, so of two retained values or commands the earlier can win; run NTP on both hosts",
				p.Broker, p.ClockAheadSeconds))
		}
		if p.WantsAll {
			warnings = append(warnings, fmt.Sprintf("broker %s has more live subscriptions than the link can list, and so is sent every message; give its devices persistent sessions", p.Broker))
		}
	}
	return warnings
}

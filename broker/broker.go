// Package broker is an MQTT broker that acknowledges a message only once it is on disk.
//
// This package assembles a broker and runs its loop. The parts are under internal: conn serves the
// clients' connections, adminhttp the admin API and peer and link the other brokers. The protocol's state is in
// hub, which only the loop touches, and the others reach it through the queue in events.
package broker

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/accesscopy"
	"github.com/holdfast-mqtt/holdfast/broker/internal/adminhttp"
	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
	"github.com/holdfast-mqtt/holdfast/broker/internal/commit"
	"github.com/holdfast-mqtt/holdfast/broker/internal/conn"
	"github.com/holdfast-mqtt/holdfast/broker/internal/drops"
	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/link"
	"github.com/holdfast-mqtt/holdfast/broker/internal/peer"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// These bound the connections that have not proved who they are, and so the memory that strangers can
// take. The admin port has a bound of its own, so that a flood of MQTT connections keeps no operator out.
const (
	maxPendingClients = 8192
	maxPendingAdmins  = 256
)

// Broker owns a journal and its ports from New until Run returns, or until Close.
type Broker struct {
	options   Options // as at the start; current has what a reload changes
	settings  atomic.Pointer[settings]
	reloading sync.Mutex
	startedAt time.Time
	journal   *journal.Journal
	hub       *hub.Hub // only the loop touches it
	ledger    *drops.Ledger
	access    *accesscopy.Copy
	backups   *backups
	metrics   *metrics

	ports   ports
	queue   *events.Queue
	clients *conn.Server
	peers   *peer.Peers
	links   *link.Links

	// stopped ends once the loop takes no more events.
	stopped     context.Context
	markStopped context.CancelFunc
	goroutines  sync.WaitGroup
	health      atomic.Pointer[health]
	closeOnce   sync.Once
}

// New opens the journal and binds the ports. Clients are served once Run is called.
func New(options Options) (*Broker, error) {
	if err := options.checkTLS(); err != nil {
		return nil, err
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	b := &Broker{options: options, startedAt: time.Now().UTC()}
	b.stopped, b.markStopped = context.WithCancel(context.Background())
	b.metrics = newMetrics(b)
	b.queue = events.NewQueue(b.stopped, b.recordDrop)
	b.links = b.newLinks()
	b.backups = newBackups(&b.options, b.queue)
	b.clients = conn.NewServer(b.stopped, conn.Options{
		Settings: func() *conn.Settings { return &b.current().clients },
		Queue:    b.queue, Pending: admission.NewPending(maxPendingClients), Metrics: b.metrics, Logger: options.Logger,
	})
	if err := b.open(); err != nil {
		b.Close()
		return nil, fmt.Errorf("broker %s: %w", options.Name, err)
	}
	return b, nil
}

func (b *Broker) open() (err error) {
	o := &b.options
	openJournal := journal.Open
	if o.ReadOnly {
		openJournal = journal.OpenReadOnly
	}
	b.journal, err = openJournal(o.Dir, nil, o.Logger)
	if err != nil {
		return err
	}
	b.access, err = accesscopy.Open(o.Dir, o.AccessFile, b.enforceAccess, o.Logger)
	if err != nil {
		return err
	}
	b.peers = peer.New(b.stopped, peer.Options{Targets: b.peerTargets, Records: b.access, Logger: o.Logger})
	first, err := b.prepare(*o)
	if err != nil {
		return err
	}
	b.settings.Store(first)
	if err := b.ports.bind(o); err != nil {
		return err
	}
	b.ledger, err = drops.Open(b.journal, first.Drops, rand.Uint64()|1)
	if err != nil {
		return err
	}
	opened := time.Now()
	b.hub, err = hub.Open(b.journal, hub.Config{
		Rules: first.rules(), Name: o.Name, Commands: o.Commands, Channels: o.Channels, Routes: o.Routes,
		Logger: o.Logger, Random: rand.Uint64, OnDrop: b.recordDrop, OnRewind: b.ledger.Rewind,
		Stopwatch: func() time.Duration { return time.Since(opened) }, Clock: time.Now,
		Revoked: func(tenant, name string, since time.Time) bool {
			return b.access.Registry().RevokedAt(pki.Identity{Tenant: tenant, Name: name}).After(since)
		},
	}, opened)
	if err != nil {
		return err
	}
	if err := commit.NewPipeline(b.hub, b.journal, nil).CommitAndWait(true); err != nil {
		return err
	}
	b.hub.NoteBackup(b.backups.latest().Marks)
	b.noteHealth(time.Now())
	return b.metrics.register(o.Metrics)
}

func (b *Broker) peerTargets() (map[string]string, *tls.Config) {
	current := b.current()
	return current.Peers, current.PeerTLS
}

func (b *Broker) recordDrop(e ledger.Entry) {
	b.metrics.countDrop(&e)
	b.ledger.Record(e)
}

// Run serves until ctx ends, which returns nil, or until the journal fails. It closes the broker.
func (b *Broker) Run(ctx context.Context) error {
	defer b.Close()
	defer context.AfterFunc(ctx, b.journal.StopWaiting)()
	b.goroutines.Go(b.serveAdmin)
	b.goroutines.Go(b.peers.Run)
	ready := make(chan struct{})
	b.goroutines.Go(func() { b.runLinks(ready) })
	b.goroutines.Go(func() { b.clients.Run(b.ports.clients, ready) })
	b.startUpkeep()
	if err := b.loop(ctx); err != nil {
		return fmt.Errorf("broker %s stopped, and has acknowledged nothing that is not on disk: %w", b.options.Name, err)
	}
	b.Close()
	return b.journal.WritePurges()
}

func (b *Broker) serveAdmin() {
	adminhttp.Serve(b.stopped, b.ports.admin, adminhttp.Options{
		Name: b.options.Name, ReadOnly: b.options.ReadOnly, Logger: b.options.Logger,
		Queue: b.queue, Journal: b.journal, Ledger: b.ledger, Access: b.access,
		Pending:  admission.NewPending(maxPendingAdmins),
		TLS:      func() *tls.Config { return b.current().TLS },
		Identify: b.identifyOperator, AcceptLink: b.links.Accept,
		Status: b.status, Reload: b.reload, NoteBackups: b.backups.note,
	})
}

// Close releases a broker that is not running.
func (b *Broker) Close() {
	b.closeOnce.Do(func() {
		b.ports.close()
		b.markStopped()
		b.goroutines.Wait()
		b.metrics.unregister()
		if last := b.current(); last != nil {
			last.clients.Providers.Close()
		}
		if b.ledger != nil && !b.options.ReadOnly {
			b.queue.DropRemaining()
			b.saveLedger()
		}
		if b.journal == nil {
			return
		}
		if err := b.journal.Close(); err != nil {
			b.options.Logger.Error("cannot close the journal", "error", err)
		}
	})
}

package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/link"
	"github.com/holdfast-mqtt/holdfast/internal/base/release"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// stuckAfter is how long a round may take before the broker counts as unhealthy.
const stuckAfter = 10 * time.Second

type health struct {
	at      time.Time
	refusal string
}

func (b *Broker) noteHealth(now time.Time) { b.health.Store(&health{now, b.hub.Refusal()}) }

// Health says why the broker would not acknowledge a publish now.
func (b *Broker) Health() error {
	switch last := b.health.Load(); {
	case b.stopped.Err() != nil:
		return events.ErrStopped
	case time.Since(last.at) > stuckAfter:
		return fmt.Errorf("the journal has not answered for %s; check the disk", time.Since(last.at).Round(time.Second))
	case last.refusal != "":
		return errors.New("publishes are refused: " + last.refusal)
	}
	return nil
}

func (b *Broker) status(ctx context.Context) (model.Status, error) {
	status, err := events.Ask(ctx, b.queue, func(h *hub.Hub) (model.Status, error) {
		status := h.Status()
		status.Degraded, status.Warnings = h.Faults(), append(h.DrainWarnings(), h.SalvageWarnings()...)
		return status, nil
	})
	status.Broker, status.StartedAt = b.options.Name, b.startedAt
	status.Version = release.Version()
	faults, warnings := b.loginFaults(time.Now())
	status.Degraded = slices.Concat(b.journalFaults(), status.Degraded, b.peers.Faults(), b.access.Faults(), faults)
	b.links.Describe(status.Link)
	status.Warnings = slices.Concat(status.Warnings, warnings, shareWarnings(status.Tenants), link.Warnings(status.Link, time.Now()))
	return status, err
}

// countFaults needs no answer from the loop. What the hub refuses counts as one fault, by way of Health.
func (b *Broker) countFaults() int {
	faults, _ := b.loginFaults(time.Now())
	count := len(faults) + len(b.peers.Faults()) + len(b.access.Faults()) + len(b.journalFaults())
	if b.Health() != nil {
		count++
	}
	return count
}

func (b *Broker) journalFaults() []string {
	files := b.journal.DamagedFiles()
	if len(files) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("its journal is damaged, in %s; %s", strings.Join(files, ", "), journal.Cure)}
}

//go:build long

package failover

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/test/history"
)

const resumeLimit = 15 * time.Second

// measurement is the worst that any one device or message met, from a fault until all was well again.
type measurement struct {
	fault string
	// pause is the longest time in which none of a device's messages was stored.
	pause time.Duration
	// acknowledged and stored count from when a message was published.
	acknowledged, stored time.Duration
}

// suffer puts the plant through a fault, and returns with every service healthy and nothing waiting.
func (p *plant) suffer(t *testing.T, f fault) (from, until time.Time) {
	from = time.Now()
	cure := f.inject(t, p)
	if f.reach <= oneBroker {
		p.awaitStoring(t)
	}
	if f.reach == onePart {
		p.awaitBacklog(t)
	}
	cure()
	p.awaitHealthy(t)
	p.awaitStoring(t)
	until = time.Now()
	p.awaitBacklog(t)
	return from, until
}

// judge looks at each device alone, or the half of the traffic that a fault spares would hide the other.
func (p *plant) judge(t *testing.T, f fault, from, until time.Time) measurement {
	m, byDevice := measurement{fault: f.name}, map[string]history.Stored{}
	for _, send := range p.traffic.History.Sends() {
		storedAt, stored := p.reader.storedAt(send.Identity), byDevice[deviceOf(send.Identity)]
		stored.Messages = append(stored.Messages, history.Document{Identity: send.Identity, StoredAt: storedAt})
		byDevice[deviceOf(send.Identity)] = stored
		if send.SentAt.Before(until) && storedAt.After(from) {
			m.acknowledged, m.stored = max(m.acknowledged, send.SettledAt.Sub(send.SentAt)), max(m.stored, storedAt.Sub(send.SentAt))
		}
	}
	for device, stored := range byDevice {
		m.pause = max(m.pause, stored.LongestPause(from, until))
		if err := history.StoringResumes(from, until, resumeLimit)(nil, stored); err != nil && f.reach <= oneBroker {
			t.Errorf("%s: %v", device, err)
		}
	}
	if f.reach == onePart && m.stored > resumeLimit {
		t.Errorf("a message took %s to be stored, and the limit is %s", m.stored, resumeLimit)
	}
	if f.reach <= noStorage && m.acknowledged > resumeLimit {
		t.Errorf("a message took %s to be acknowledged, and the limit is %s", m.acknowledged, resumeLimit)
	}
	return m
}

// table is in the manual's form.
func table(measurements []measurement) string {
	var text strings.Builder
	text.WriteString("| Fault | Longest pause in storing | Slowest acknowledgement | Slowest message |\n|---|--:|--:|--:|\n")
	for _, m := range measurements {
		fmt.Fprintf(&text, "| %s | %.1f s | %.1f s | %.1f s |\n", m.fault, m.pause.Seconds(), m.acknowledged.Seconds(), m.stored.Seconds())
	}
	return text.String()
}

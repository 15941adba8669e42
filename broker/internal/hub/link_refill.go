package hub

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/retained"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/tenants"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// refillPause lies between two requests to one peer, since each has it send all its values.
const refillPause = time.Minute

// lacks says why this broker may be without values that a peer has sent it.
type lacks struct {
	// refused has the smallest size that each shortage has kept out. It has no topics, so it does not grow with them.
	refused map[shortage]int64
	// hasPurged says that a purge has removed a value which had replaced the peer's.
	hasPurged bool
	askedAt   time.Time
}

// shortage is a tenant's want of room, either for more values or for more bytes.
type shortage struct {
	tenant    string
	isOfCount bool
}

func (l *lacks) noteRefused(r *journal.Record, refusal *wire.Error) {
	if l.refused == nil {
		l.refused = map[shortage]int64{}
	}
	key := shortage{tenant: r.Publisher.Tenant, isOfCount: refusal.Lasts}
	if size, isKnown := l.refused[key]; !isKnown || r.Size() < size {
		l.refused[key] = r.Size()
	}
}

// refills asks peers for their values again, once this broker can keep one that it lacks.
type refills struct {
	env      *env
	peers    *peerTable
	retained *retained.Store
	accounts *tenants.Accounts
	disk     *disk.Budget
}

// notePurged follows the removal of a purged value. It leaves no deletion, so a peer that never got it keeps the one before.
func (f *refills) notePurged(topic string) {
	for _, p := range f.peers.all {
		if _, isOwed := p.owed[topic]; isOwed || !p.walk.IsDone {
			p.lacks.hasPurged = true
		}
	}
}

func (f *refills) upkeep() {
	for _, p := range f.peers.all {
		if !p.isUp() || f.env.now.Sub(p.lacks.askedAt).Abs() < refillPause || !f.isWorthAsking(&p.lacks) {
			continue
		}
		p.lacks = lacks{askedAt: f.env.now}
		p.ownRun = f.env.Random() | 1 // if the frame is lost, the next Hello says the same
		p.send(&linkframe.Frame{NewRun: p.ownRun}, sentFrame{})
	}
}

func (f *refills) isWorthAsking(l *lacks) bool {
	for short, size := range l.refused {
		isCountFull := short.isOfCount && f.retained.CheckCount(short.tenant, f.env.Limits.Retained) != nil
		if !isCountFull && f.accounts.Fits(short.tenant, size) && !f.disk.Lacks(size) {
			return true
		}
	}
	return l.hasPurged
}

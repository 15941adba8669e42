package hub

import (
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/topic"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

type groupKey struct {
	kind                 journal.GroupKind
	tenant, name, filter string
}

// group is a shared subscription, a route or a queue channel's workers. It owns its positions, and
// is always durable, since a persistent member may join at any time.
type group struct {
	ownerState
	key     groupKey
	entry   topic.Entry[*group]
	members []*subscription
	online  []*subscription
	turn    int
}

// isShared reports whether the key is a shared subscription's. Clients make those, and the configuration the others.
func (k groupKey) isShared() bool { return k.kind == journal.GroupShared }

func (k groupKey) isRoute() bool { return k.kind == journal.GroupRoute }

func (g *group) newKind(c *consumer) kind {
	common := groupReader{consumer: c, group: g}
	switch g.key.kind {
	case journal.GroupRoute:
		return &route{groupReader: common}
	case journal.GroupWorkers:
		return &workQueue{groupReader: common}
	default:
		return &sharedReader{common}
	}
}

func (g *group) client() journal.Publisher {
	return journal.Publisher{Tenant: g.key.tenant, ClientID: g.key.name}
}

func (g *group) ledgerEntry() ledger.Entry {
	return ledger.Entry{Key: ledger.Key{Tenant: g.key.tenant, ClientID: g.key.name}}
}

func (g *group) isConnected() bool { return len(g.online) > 0 }

func (g *group) connections() (all []*Conn) {
	for _, member := range g.online {
		all = append(all, member.session.conn)
	}
	return all
}

func (g *group) keepsBacklog() bool {
	return slices.ContainsFunc(g.members, func(sub *subscription) bool { return sub.session.keepsBacklog() })
}

// canRead reports whether any member, connected or not, may receive the topic.
func (g *group) canRead(topic string) bool {
	return slices.ContainsFunc(g.members, func(sub *subscription) bool { return sub.mayReceive(topic) })
}

// nextOnline takes turns among the connected members that suit.
func (g *group) nextOnline(suits func(*subscription) bool) *subscription {
	g.turn = (g.turn + 1) % max(len(g.online), 1)
	i := g.findOnline(g.turn, suits)
	if i < 0 {
		return nil
	}
	g.turn = i
	return g.online[i]
}

// memberFor picks by publisher, so that while membership is stable one member has all of a
// publisher's records, in order.
func (g *group) memberFor(publisher *journal.Publisher, suits func(*subscription) bool) *subscription {
	start := 0
	if len(g.online) > 1 {
		hash := xxhash.Sum64String(publisher.Name)*3 + xxhash.Sum64String(publisher.ClientID)
		start = int(hash >> 32 % uint64(len(g.online)))
	}
	if i := g.findOnline(start, suits); i >= 0 {
		return g.online[i]
	}
	return nil
}

func (g *group) findOnline(start int, suits func(*subscription) bool) int {
	for step := range g.online {
		if i := (start + step) % len(g.online); suits(g.online[i]) {
			return i
		}
	}
	return -1
}

package hub

import (
	"slices"
	"sort"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

const (
	// maxGoneListeners bounds what a storm of reconnects leaves behind.
	maxGoneListeners = 50_000
	// A page of changes ends at about maxChangesBytes. Each subscription that it had to look at counts as subscriptionWeight.
	maxChangesBytes    = 2 << 20
	subscriptionWeight = 32
)

// listener is a connection that has, or once had, a subscription to some of its own commands.
type listener struct {
	// Listener has no Filters, since those are read from the session when someone asks.
	handover.Listener
	conn *Conn // nil once it is gone
	// revision is that of its last change, and zero once it is forgotten.
	revision uint64
	goneAt   time.Time
}

// listenerChange is stale once its listener has changed again.
type listenerChange struct {
	revision uint64
	listener *listener
}

func (c listenerChange) isStale() bool { return c.revision != c.listener.revision }

// listenerTable has the listeners in the order of their last changes, so that dispatch can follow them.
type listenerTable struct {
	env *env

	connected      map[uint64]*listener
	gone           []*listener // the oldest first
	changes        []listenerChange
	lastConnection uint64
	revision       uint64
	// forgotten is the revision of the last listener that was forgotten. A watcher from before it has missed that end.
	forgotten uint64
	clock     steadyClock

	// changed is closed by a round that ends beyond the revision awaited. It is nil while no one waits.
	changed chan struct{}
	awaited uint64
}

func (t *listenerTable) now() int64 { return t.clock.read(t.env.now) }

// listensWith reports whether the subscription selects some of the commands that the filter own does.
func listensWith(sub *subscription, own string) bool {
	return own != "" && filter.Overlap(own, sub.topicFilter())
}

// review looks at all subscriptions of a connection that is new, or whose commands have another filter now.
func (t *listenerTable) review(c *Conn) {
	own := ownCommands(t.env.Commands, c.session.key)
	if own == "" {
		return
	}
	if c.listener != nil || slices.ContainsFunc(c.session.subscriptions, func(sub *subscription) bool { return listensWith(sub, own) }) {
		t.touch(t.listenerOf(c))
	}
}

// noteSubscription follows the making or the removal of a subscription.
func (t *listenerTable) noteSubscription(sub *subscription) {
	if c := sub.session.conn; c != nil && !c.closed && listensWith(sub, ownCommands(t.env.Commands, c.session.key)) {
		t.touch(t.listenerOf(c))
	}
}

// listenerOf makes the connection a listener, if it is none yet.
func (t *listenerTable) listenerOf(c *Conn) *listener {
	if c.listener == nil {
		t.lastConnection++
		key := c.session.key
		c.listener = &listener{conn: c, Listener: handover.Listener{Connection: t.lastConnection, Tenant: key.Tenant, Name: key.Name, ConnectedAt: c.session.since}}
		t.connected[t.lastConnection] = c.listener
	}
	return c.listener
}

// setOutcome says what has become of the listener's last offer.
func (t *listenerTable) setOutcome(l *listener, outcome handover.Outcome, detail string) {
	l.Outcome, l.Detail = outcome, detail
	t.touch(l)
}

// leave follows the end of any connection.
func (t *listenerTable) leave(c *Conn, because string) {
	l := c.listener
	if l == nil {
		return
	}
	c.listener, l.conn = nil, nil
	l.Gone, l.goneAt = true, t.env.now
	if l.Outcome == handover.InFlight {
		l.Outcome, l.Detail = handover.Unanswered, "the connection ended: "+because
	}
	delete(t.connected, l.Connection)
	t.gone = append(t.gone, l)
	t.touch(l)
	t.forgetGone()
}

func (t *listenerTable) touch(l *listener) {
	t.revision++
	l.revision = t.revision
	t.changes = append(t.changes, listenerChange{t.revision, l})
	t.compact()
}

func (t *listenerTable) compact() {
	if len(t.changes) > 2*(len(t.connected)+len(t.gone)) {
		t.changes = slices.DeleteFunc(t.changes, listenerChange.isStale)
	}
}

// forgetGone forgets the listeners that have been gone for long, and the oldest of too many.
func (t *listenerTable) forgetGone() {
	for len(t.gone) > maxGoneListeners || len(t.gone) > 0 && t.env.now.Sub(t.gone[0].goneAt) >= handover.GoneFor {
		t.forgotten = t.gone[0].revision
		t.gone[0].revision = 0
		t.gone[0] = nil
		t.gone = t.gone[1:]
	}
	t.compact()
}

// reset forgets all listeners, for commands that are turned off.
func (t *listenerTable) reset() {
	for _, l := range t.connected {
		l.conn.listener = nil
	}
	clear(t.connected)
	t.gone, t.changes = nil, nil
	t.revision++ // which wakes the watchers
}

// changesFor returns one page of the changes that the watcher has not seen.
func (t *listenerTable) changesFor(watch handover.Watch) handover.Changes {
	page := handover.Changes{Run: t.env.run, Now: t.now()}
	if watch.Run == t.env.run && t.forgotten <= watch.Revision && watch.Revision <= t.revision {
		return t.fill(page, watch.Revision)
	}
	page.Reset = true
	if first := t.fill(page, 0); first.Revision >= t.forgotten {
		return first
	}
	// The next Watch would look like one that has missed an end, and start again. So the old listeners get new revisions.
	for _, change := range slices.Clone(t.changes[:t.firstAfter(t.forgotten)]) {
		if !change.isStale() {
			t.touch(change.listener)
		}
	}
	return t.fill(page, 0)
}

func (t *listenerTable) firstAfter(revision uint64) int {
	return sort.Search(len(t.changes), func(i int) bool { return t.changes[i].revision > revision })
}

func (t *listenerTable) fill(page handover.Changes, after uint64) handover.Changes {
	bytes := 0
	for _, change := range t.changes[t.firstAfter(after):] {
		if change.isStale() {
			continue
		}
		if len(page.Listeners) == handover.MaxChanges || bytes >= maxChangesBytes {
			page.More = true
			return page
		}
		described, weight := t.describe(change.listener)
		page.Listeners = append(page.Listeners, described)
		page.Revision = change.revision
		bytes += weight
	}
	page.Revision = t.revision
	return page
}

func (t *listenerTable) describe(l *listener) (described handover.Listener, weight int) {
	described = l.Listener
	if l.Gone {
		return described, 0
	}
	s := l.conn.session
	own := ownCommands(t.env.Commands, s.key)
	for _, sub := range s.subscriptions {
		if listensWith(sub, own) {
			described.Filters = append(described.Filters, sub.topicFilter())
			weight += len(sub.Filter)
		}
	}
	return described, weight + len(s.subscriptions)*subscriptionWeight
}

// nextChange returns a channel that is closed once a listener has changed.
func (t *listenerTable) nextChange() <-chan struct{} {
	if t.changed == nil {
		t.changed, t.awaited = make(chan struct{}), t.revision
	}
	return t.changed
}

// wakeWatchers ends a round, so that one answer has all of its changes.
func (t *listenerTable) wakeWatchers() {
	if t.changed != nil && t.revision > t.awaited {
		close(t.changed)
		t.changed = nil
	}
}

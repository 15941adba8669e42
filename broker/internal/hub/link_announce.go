package hub

import (
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

const (
	// maxListenerBytes bounds what a broker announces, and so what each peer holds for it.
	maxListenerBytes = 32 << 20
	// groupReserveBytes of that are kept for shared subscriptions, which hear nothing unless they are announced.
	groupReserveBytes = 4 << 20
	listenerOverhead  = 256
	// confirmPatience is how long a SUBACK waits for a peer to learn of its filter.
	confirmPatience = 500 * time.Millisecond
)

func listenerSize(client *sessionKey, filter, share string) int {
	return listenerOverhead + len(client.Tenant) + len(client.Name) + len(client.ClientID) + len(filter) + len(share)
}

// announcer tells the peers of the subscriptions that hear them.
type announcer struct {
	env    *env
	output *output
	peers  *peerTable

	announced map[*subscription]announcement
	// unannounced are those that found no room. While there are any, the peers send everything.
	unannounced map[*subscription]struct{}
	bytes       int
	lastID      uint64
	// waiting are the connections whose replies are held back, oldest first.
	waiting []confirmation
}

type announcement struct {
	id      uint64
	noLocal bool
}

// confirmation holds a connection's replies until each stream has had so many frames acknowledged.
type confirmation struct {
	conn  *Conn
	since time.Time
	needs []streamMark
}

type streamMark struct {
	peer   *peer
	stream *stream
	frames uint64
}

func (m streamMark) isMet() bool {
	return m.peer.stream != m.stream || m.stream.isLate || m.stream.acknowledged >= m.frames
}

// isLive reports whether the session ends with its connection, and so hears the other brokers.
func (s *session) isLive() bool { return s.conn != nil && s.expiry == 0 && !s.identity().IsIngest() }

func (a *announcer) hearsPeers(sub *subscription) bool {
	s, plain := sub.session, sub.topicFilter()
	switch {
	case !a.env.Link.On || !s.isLive():
		return false
	case sub.group != nil && !sub.group.key.isShared():
		return false
	}
	own := ownCommands(a.env.Commands, s.key)
	isForOwnCommands := own != "" && filter.Covers(own, plain)
	return !isForOwnCommands && !strings.HasPrefix(plain, mqtt.OwnPrefix)
}

func (sub *subscription) listenerSize() int {
	share, plain, _ := splitShare(sub.Filter)
	return listenerSize(sub.session.key, plain, share)
}

// review brings the peers up to date with a subscription that is new, or may have changed.
func (a *announcer) review(sub *subscription) {
	if !a.hearsPeers(sub) {
		a.withdraw(sub)
		return
	}
	known, isKnown := a.announced[sub]
	if isKnown && known.noLocal == sub.NoLocal {
		return
	}
	if !isKnown && !a.hasRoomFor(sub) {
		a.setUnannounced(sub, true)
		return
	}
	if !isKnown {
		a.lastID++
		known.id = a.lastID
		a.bytes += sub.listenerSize()
	}
	a.announced[sub] = announcement{known.id, sub.NoLocal}
	for _, p := range a.peers.all {
		a.tell(p, sub)
	}
	a.setUnannounced(sub, false)
}

func (a *announcer) hasRoomFor(sub *subscription) bool {
	room := maxListenerBytes - a.bytes
	if sub.group == nil {
		room -= groupReserveBytes
	}
	return sub.listenerSize() <= room
}

func (a *announcer) reviewSession(s *session) {
	for _, sub := range s.subscriptions {
		a.review(sub)
	}
}

func (a *announcer) reviewAll(sessions *sessionTable) {
	for _, s := range sessions.byKey {
		a.reviewSession(s)
	}
}

func (a *announcer) withdraw(sub *subscription) {
	a.setUnannounced(sub, false)
	known, isKnown := a.announced[sub]
	if !isKnown {
		return
	}
	delete(a.announced, sub)
	a.bytes -= sub.listenerSize()
	for _, p := range a.peers.all {
		if a.mayTell(p, sub) {
			p.send(&linkframe.Frame{Forget: known.id}, sentFrame{})
		}
	}
}

func (a *announcer) setUnannounced(sub *subscription, is bool) {
	wantedAll := len(a.unannounced) > 0
	if is {
		a.unannounced[sub] = struct{}{}
	} else {
		delete(a.unannounced, sub)
	}
	wantsAll := len(a.unannounced) > 0
	for _, p := range a.peers.all {
		if p.stream != nil && wantsAll != wantedAll {
			p.send(&linkframe.Frame{WantsAll: new(wantsAll)}, sentFrame{})
		}
	}
}

// upkeep announces some of the subscriptions that found no room, if there is some by now.
func (a *announcer) upkeep() {
	left := 4096
	for sub := range a.unannounced {
		if left == 0 {
			return
		}
		left--
		a.review(sub)
	}
}

func (a *announcer) mayTell(p *peer, sub *subscription) bool {
	return p.stream != nil && p.sharesTenant(a.env.Serves, sub.session.key.Tenant)
}

func (a *announcer) tell(p *peer, sub *subscription) {
	if !a.mayTell(p, sub) {
		return
	}
	s := sub.session
	share, plain, _ := splitShare(sub.Filter)
	p.send(&linkframe.Frame{Listen: &linkframe.Listener{
		ID: a.announced[sub].id, Tenant: s.key.Tenant, Name: s.key.Name, ClientID: s.key.ClientID,
		Filter: plain, Share: share, NoLocal: sub.NoLocal, Age: time.Duration(a.env.nanos() - s.since),
	}}, sentFrame{})
}

// tellAll begins a connection.
func (a *announcer) tellAll(p *peer) {
	for sub := range a.announced {
		a.tell(p, sub)
	}
	p.endList(len(a.unannounced) > 0)
}

// awaitPeers holds a SUBACK back until the peers know of the subscription, so that whatever is published after it is
// heard. All that follows the SUBACK waits with it, and so keeps its order.
func (a *announcer) awaitPeers(c *Conn, sub *subscription) {
	if !a.hearsPeers(sub) {
		return
	}
	wait := confirmation{conn: c, since: a.env.now}
	for _, p := range a.peers.all {
		if a.mayTell(p, sub) && !p.stream.isLate {
			wait.needs = append(wait.needs, streamMark{p, p.stream, p.stream.sent()})
		}
	}
	switch last := len(a.waiting) - 1; {
	case len(wait.needs) == 0:
	case last >= 0 && a.waiting[last].conn == c:
		a.waiting[last].needs = wait.needs
	default:
		c.holds++
		a.waiting = append(a.waiting, wait)
	}
}

// releaseConfirmed lets replies go. A peer that has taken too long is not waited for again until it has caught up.
func (a *announcer) releaseConfirmed() {
	for len(a.waiting) > 0 {
		first := a.waiting[0]
		if i := slices.IndexFunc(first.needs, func(m streamMark) bool { return !m.isMet() }); i >= 0 {
			if a.env.now.Sub(first.since).Abs() < confirmPatience {
				return
			}
			late := first.needs[i].stream
			late.isLate, late.lateFor = true, late.sent()
			continue
		}
		a.waiting[0] = confirmation{}
		a.waiting = a.waiting[1:]
		a.output.release(first.conn)
	}
}

// release ends one of the reasons for which a connection's replies are held back.
func (o *output) release(c *Conn) {
	c.holds--
	if c.holds == 0 && !c.closed {
		o.write(c, c.out)
	}
}

package hub

import (
	"strings"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/retained"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const (
	// peerWindowBytes may be unacknowledged before a peer misses messages.
	peerWindowBytes = 16 << 20
	// sentFrameBytes is about what the note of a frame takes in memory.
	sentFrameBytes = 96
	// maxOwedBytes bounds the topics that are owed to a peer. Beyond it, the peer gets all values again.
	maxOwedBytes = 8 << 20
	owedOverhead = 64
)

// peer is another broker.
type peer struct {
	name    string
	tenants []string
	// stream is nil while there is no connection.
	stream    *stream
	downSince int64
	// ownRun and itsRun are as in linkframe.Hello.
	ownRun, itsRun uint64

	listeners     map[uint64]*remoteSubscription
	listenerBytes int
	hasStale      bool
	wantsAll      bool

	// walk is where the pass over all retained values stands. owed are the topics that it has missed apart from that.
	walk      retained.Walk
	owed      map[string]struct{}
	owedBytes int
	// walksAgain says that another pass follows this one.
	walksAgain bool
	// lacks are the peer's values that this broker has to ask for again.
	lacks lacks

	forwarded, received, missed uint64
	// next is scratch, while a message is being forwarded.
	next plan
}

// stream is one connection to a peer.
type stream struct {
	link Link
	out  []byte
	// isGreeted is set by the peer's Hello.
	isGreeted bool
	// isLate is set once a subscriber has waited for it in vain, until it acknowledges the frame lateFor.
	isLate  bool
	lateFor uint64

	// unacknowledged are the frames behind the first acknowledged ones.
	unacknowledged      []sentFrame
	unacknowledgedBytes int
	acknowledged        uint64
	// taken counts the peer's frames, and confirmed those that it has been told of.
	taken, confirmed uint64
}

// sentFrame is what has to be known of a frame if its connection ends.
type sentFrame struct {
	tenant, topic string
	qos           byte
	// isAwaited says that a listener wants it, and isValue that it is a retained value.
	isAwaited, isValue bool
	bytes              int
}

func (p *peer) isUp() bool { return p.stream != nil && p.stream.isGreeted }

// hasRoom reports whether the peer can be sent a message now.
func (p *peer) hasRoom() bool {
	return p.stream != nil && p.stream.unacknowledgedBytes < peerWindowBytes
}

func (p *peer) send(f *linkframe.Frame, note sentFrame) {
	s := p.stream
	before := len(s.out)
	s.out = linkframe.Append(s.out, f)
	note.bytes = len(s.out) - before + sentFrameBytes + len(note.topic)
	s.unacknowledged = append(s.unacknowledged, note)
	s.unacknowledgedBytes += note.bytes
}

func (p *peer) sendHello() {
	p.send(&linkframe.Frame{Hello: &linkframe.Hello{Run: p.ownRun}}, sentFrame{})
}

// endList follows a Hello and the listeners.
func (p *peer) endList(wantsAll bool) {
	p.send(&linkframe.Frame{WantsAll: &wantsAll}, sentFrame{})
	p.send(&linkframe.Frame{IsListed: true}, sentFrame{})
}

// markListenersStale keeps them until the new list is whole. That can take several rounds, whose messages they want too.
func (p *peer) markListenersStale() {
	for _, l := range p.listeners {
		l.isStale = true
	}
	p.hasStale = true
}

// sent counts the frames of the connection.
func (s *stream) sent() uint64 { return s.acknowledged + uint64(len(s.unacknowledged)) }

func (s *stream) acknowledge(count uint64) {
	for s.acknowledged < count && len(s.unacknowledged) > 0 {
		s.unacknowledgedBytes -= s.unacknowledged[0].bytes
		s.unacknowledged[0] = sentFrame{}
		s.unacknowledged = s.unacknowledged[1:]
		s.acknowledged++
	}
	s.isLate = s.isLate && s.acknowledged < s.lateFor
}

func (p *peer) greet(run uint64) {
	p.stream.isGreeted = true
	if run != p.itsRun {
		p.itsRun = run
		p.oweAll()
	}
}

// owe notes that the peer lacks a topic's retained value.
func (p *peer) owe(topic string) {
	if _, isOwed := p.owed[topic]; isOwed || p.walk == (retained.Walk{}) {
		return
	}
	p.owed[topic] = struct{}{}
	p.owedBytes += len(topic) + owedOverhead
	if p.owedBytes > maxOwedBytes {
		p.oweAll()
	}
}

func (p *peer) settle(topic string) {
	delete(p.owed, topic)
	p.owedBytes -= len(topic) + owedOverhead
}

func (p *peer) oweAll() {
	p.walk = retained.Walk{}
	p.owed = map[string]struct{}{}
	p.owedBytes = 0
	p.walksAgain = false
}

// oweAllAgain lets a pass finish first, which might otherwise never reach the last topics.
func (p *peer) oweAllAgain() {
	if p.walk.IsDone {
		p.oweAll()
	} else {
		p.walksAgain = true
	}
}

func (p *peer) isCatchingUp() bool { return !p.walk.IsDone || len(p.owed) > 0 }

// sharesTenant reports whether both the peer and this broker, which serves own, serve a tenant.
func (p *peer) sharesTenant(own []string, tenant string) bool {
	return config.Serves(own, tenant) && config.Serves(p.tenants, tenant)
}

// shares is sharesTenant for a record. That belongs to its publisher's tenant, and also to one that its topic
// starts with or whose command it is. Otherwise a broker could reach a tenant's topics in another's name.
func (p *peer) shares(e *env, r *journal.Record) bool {
	own := e.Serves
	if len(own) == 0 && len(p.tenants) == 0 {
		return true
	}
	if tenant, _, isCommand := e.Commands.Addressee(r.Topic); isCommand && !p.sharesTenant(own, tenant) {
		return false
	}
	first, _, _ := strings.Cut(r.Topic, "/")
	if named, err := envelope.ParseTenant(first); err == nil && !p.sharesTenant(own, named.String()) {
		return false
	}
	return p.sharesTenant(own, r.Publisher.Tenant)
}

package hub

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// maxCededRanges bounds what a consumer remembers of the records that it leaves to another broker. Only one
// that has stopped reading gets there, and it then gets its own copies too.
const maxCededRanges = 4096

// plan is what one peer is to do with the message that is being forwarded.
type plan struct {
	// mayHave says that the peer serves the message's tenant, and isAwaited that it has someone to give it to.
	mayHave, isAwaited bool
	served             []linkframe.Served
	groups             []linkframe.Group
	entrusted          []linkframe.Client
}

// forwarder sends peers what is published on this broker. It alone decides which broker gives a message to a client or
// a shared subscription that is on several, so that no two brokers have to agree.
type forwarder struct {
	env      *env
	sessions *sessionTable
	index    *subscriptionIndex
	peers    *peerTable

	// Scratch: the listeners that match, and the one that is chosen for each client and each group.
	matched []*remoteSubscription
	clients map[sessionKey]*remoteSubscription
	groups  map[groupKey]*remoteSubscription
}

// forward comes before a record is given to this broker's subscribers. It reports whether one on a peer wants it.
func (f *forwarder) forward(in *channelLog, r *journal.Record, isValue bool) (reached bool) {
	if len(f.peers.all) == 0 || !isValue && !f.peers.hasListeners() || !mayCross(in, r.Topic) {
		return false
	}
	isValue = isValue && linkframe.HasValidStamp(r)
	for _, p := range f.peers.all {
		mayHave := p.shares(f.env, r)
		p.next = plan{mayHave: mayHave, isAwaited: mayHave && p.wantsAll}
	}
	defer clear(f.clients)
	f.peers.listeners.Match(r.Topic, func(l **remoteSubscription) { f.consider(*l, r) })
	f.assignGroups(in, r)
	f.assignClients(in, r)
	if !isValue && !slices.ContainsFunc(f.peers.all, func(p *peer) bool { return p.next.isAwaited }) {
		return false
	}

	message := linkframe.Message{Record: linkframe.Record{Record: *r}, IsLive: true, IsValue: isValue, IsLogged: in.is(config.ChannelAppend)}
	if message.IsLogged {
		message.Record.Log, message.Record.Offset = in.Identity, in.End
	}
	// A value goes to more of a peer's subscribers than it has announced, and so does all that it has asked for wholesale.
	var servedHere []linkframe.Served
	if isValue || slices.ContainsFunc(f.peers.all, func(p *peer) bool { return p.wantsAll }) {
		servedHere = f.servedHere(r, false)
	}
	for _, p := range f.peers.all {
		if p.next.isAwaited || p.next.mayHave && isValue {
			message.Served, message.Groups = append(p.next.served, servedHere...), p.next.groups
			message.Entrusted = p.next.entrusted
			f.send(p, &message)
		}
		reached = reached || p.next.isAwaited
	}
	return reached
}

func (f *forwarder) send(p *peer, message *linkframe.Message) {
	r := &message.Record
	note := sentFrame{tenant: r.Publisher.Tenant, topic: r.Topic, qos: r.QoS, isAwaited: p.next.isAwaited, isValue: message.IsValue}
	switch {
	case p.stream == nil:
		f.peers.miss(p, note, missedWhileDown)
	case !p.hasRoom():
		f.peers.miss(p, note, missedWhenFull)
	default:
		p.forwarded++
		p.send(&linkframe.Frame{Message: message}, note)
	}
}

func (f *forwarder) consider(l *remoteSubscription, r *journal.Record) {
	switch {
	case !l.peer.next.mayHave || l.noLocal && l.client == *r.Publisher: // [MQTT-3.8.3-3]
	case isAddressee(f.env.Commands, &l.client, r.Topic):
		l.peer.next.served = append(l.peer.next.served, linkframe.Served{Client: linkframe.ClientOf(&l.client)})
	case l.share != "":
		key := groupKey{journal.GroupShared, l.client.Tenant, l.share, l.filter}
		if other := f.groups[key]; other == nil || isBetter(l, other, l.peer.name < other.peer.name) {
			f.groups[key] = l
		}
	default:
		f.matched = append(f.matched, l)
		if other := f.clients[l.client]; other == nil || isBetter(l, other, l.since > other.since) {
			f.clients[l.client] = l
		}
	}
}

// isBetter prefers a listener whose peer can take the message.
func isBetter(l, other *remoteSubscription, otherwise bool) bool {
	if l.peer.hasRoom() != other.peer.hasRoom() {
		return l.peer.hasRoom()
	}
	return otherwise
}

// assignGroups leaves a shared subscription to one peer, unless it has a member here.
func (f *forwarder) assignGroups(in *channelLog, r *journal.Record) {
	for key, l := range f.groups {
		if own := f.index.groups[key]; own == nil || !own.canRead(r.Topic) || in.holdsCommands() && in.withholdsFromAll(own, r.Topic, in.End) {
			l.peer.next.isAwaited = true
			l.peer.next.groups = append(l.peer.next.groups, linkframe.Group{Tenant: key.tenant, Name: key.name, Filter: key.filter})
		}
	}
	clear(f.groups)
}

// assignClients gives a client that listens on several brokers its copy on the newest of its connections, since an
// older one may be dead without anyone knowing yet. It leaves in f.clients those that a peer serves.
func (f *forwarder) assignClients(in *channelLog, r *journal.Record) {
	for key, l := range f.clients {
		own := f.sessions.byKey[key]
		if own == nil || own.conn == nil || !own.wants(r) {
			continue
		}
		if keeps := !own.isLive() || own.since >= l.since || !l.peer.hasRoom(); keeps {
			delete(f.clients, key)
		} else {
			own.cede(in)
			l.isEntrusted = true
		}
	}
	for _, l := range f.matched {
		chosen := f.clients[l.client]
		if chosen != nil && chosen.peer == l.peer {
			l.peer.next.isAwaited = true
			continue
		}
		l.peer.next.served = append(l.peer.next.served, linkframe.Served{Client: linkframe.ClientOf(&l.client)})
		if chosen != nil {
			chosen.isEntrusted = true
		}
	}
	f.nameEntrusted()
	clear(f.matched)
	f.matched = f.matched[:0]
}

// nameEntrusted lets a peer count the message as lost if the client has left it meanwhile.
func (f *forwarder) nameEntrusted() {
	for _, l := range f.matched {
		if l.isEntrusted {
			l.isEntrusted = false
			client := linkframe.Client{Tenant: l.client.Tenant, Name: l.client.Name, ClientID: l.client.ClientID}
			l.peer.next.entrusted = append(l.peer.next.entrusted, client)
		}
	}
}

// servedHere lists the connected clients that get a record from this broker, or have got it.
func (f *forwarder) servedHere(r *journal.Record, withSilence bool) (served []linkframe.Served) {
	f.index.single.Match(r.Topic, func(sub **subscription) {
		s := (*sub).session
		if s.conn == nil || f.clients[*s.key] != nil || !(*sub).mayReceive(r.Topic) {
			return
		}
		client := linkframe.Served{Client: linkframe.ClientOf(s.key)}
		if withSilence {
			client.Silence = time.Duration(f.env.nanos() - s.heard)
		}
		served = append(served, client)
	})
	return served
}

// wants reports whether one of the session's own subscriptions selects a record.
func (s *session) wants(r *journal.Record) bool {
	return slices.ContainsFunc(s.subscriptions, func(sub *subscription) bool {
		return sub.group == nil && sub.wants(r.Topic) && sub.matchOf(r).found
	})
}

// cede has the session pass over the record that is being published, which it wants, since a peer delivers it.
func (s *session) cede(in *channelLog) {
	if !in.is(config.ChannelAppend) {
		s.match.isCeded = true
	} else if place := s.consumerOf(in); place != nil {
		place.asClient().ceded.add(in.End)
	}
}

// cededOffsets are the records of a channel that a consumer leaves to a peer, in order.
type cededOffsets []journal.Range

func (c *cededOffsets) add(offset uint64) {
	switch last := len(*c) - 1; {
	case last >= 0 && (*c)[last].To == offset:
		(*c)[last].To++
	case len(*c) < maxCededRanges:
		*c = append(*c, journal.Range{From: offset, To: offset + 1})
	}
}

// take reports whether an offset is ceded, and forgets it and all before it.
func (c *cededOffsets) take(offset uint64) (isCeded bool) {
	for len(*c) > 0 && (*c)[0].From <= offset {
		first := &(*c)[0]
		isCeded = offset < first.To
		first.From = offset + 1
		if first.From >= first.To {
			*c = (*c)[1:]
		}
	}
	return isCeded
}

package hub

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/channel"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// memberPatience is how long a member may keep its group from a channel's next record.
const memberPatience = 30 * time.Second

// groupReader is what the kinds of a group's consumers have in common.
type groupReader struct {
	noHooks
	*consumer
	group *group
}

func (g *groupReader) matchAgain(s *session, r *journal.Record) match {
	for _, member := range s.memberships {
		if member.group == g.group {
			return member.matchOf(r)
		}
	}
	return match{}
}

// sharedReader is the kind of a shared subscription's consumers.
type sharedReader struct{ groupReader }

func (*sharedReader) describe() traits { return traits{kindName: kindGroup} }

func (s *sharedReader) choose(d *delivery, r *journal.Record) (*Conn, match, verdict) {
	if !filter.Match(s.group.key.filter, r.Topic) || !slices.ContainsFunc(s.group.members, func(sub *subscription) bool { return s.mayHave(sub, r) }) {
		return nil, match{}, skip
	}
	member := s.memberFor(d.output, r)
	if member == nil {
		return nil, match{}, wait
	}
	to, m, next := d.sendIfRoom(member.session.conn, member.matchOf(r))
	if next == wait && !s.isPrivate() {
		d.noteHoldUp(s, member.session.conn, r.Offset)
	}
	return to, m, next
}

func (s *sharedReader) mayHave(member *subscription, r *journal.Record) bool {
	return member.mayReceive(r.Topic) && !s.channel.withholds(member.session.key, r.Topic, r.Offset)
}

func (s *sharedReader) appendPatterns(patterns []channel.Pattern) []channel.Pattern {
	return append(patterns, channel.PatternOf(s.group.key.filter))
}

// memberFor keeps each publisher's records of a channel in order. Outside the channels, members take turns.
func (s *sharedReader) memberFor(out *output, r *journal.Record) *subscription {
	mayRead := func(sub *subscription) bool { return s.mayHave(sub, r) }
	if !s.isPrivate() {
		return s.group.memberFor(r.Publisher, mayRead)
	}
	return s.group.nextOnline(func(sub *subscription) bool {
		return mayRead(sub) && out.hasRoom(sub.session.conn, min(sub.QoS, r.QoS))
	})
}

func (s *sharedReader) tooLarge(d *delivery, _ *Conn, offset uint64) {
	d.consumers.dropAt(s.consumer, offset, lostToSize)
}

// holdUp is a member that has no room for a record that only it may have.
type holdUp struct {
	member *Conn
	offset uint64
	since  time.Time
}

func (d *delivery) noteHoldUp(s *sharedReader, member *Conn, offset uint64) {
	if known := d.heldUp[s]; known.member != member || known.offset != offset {
		d.heldUp[s] = holdUp{member, offset, d.env.now}
	}
}

// endHoldUps disconnects members that stand still, so that the others get their records.
func (d *delivery) endHoldUps() {
	for s, held := range d.heldUp {
		switch {
		case s.removed || held.member.closed || s.cursor.Next() != held.offset:
			delete(d.heldUp, s)
		case len(s.group.online) > 1 && d.env.now.Sub(held.since) >= memberPatience:
			d.env.close(held.member, &wire.Error{Reason: wire.ImplementationError, Detail: "this client has held up its shared group for " + memberPatience.String() + "; acknowledge sooner"})
		}
	}
}

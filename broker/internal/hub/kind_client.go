package hub

import (
	"github.com/holdfast-mqtt/holdfast/broker/internal/channel"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// clientReader is the kind of a session's own consumers.
type clientReader struct {
	noHooks
	*consumer
	session *session
	// subscriptions are those of the session's that overlap the channel.
	subscriptions []*subscription
	ceded         cededOffsets
}

// asClient is for a session's own consumer.
func (c *consumer) asClient() *clientReader { return c.kind.(*clientReader) }

func (*clientReader) describe() traits { return traits{kindName: kindClient} }

func (c *clientReader) choose(d *delivery, r *journal.Record) (*Conn, match, verdict) {
	m := c.match(r)
	if isCeded := c.ceded.take(r.Offset); isCeded || !m.found {
		return nil, m, skip
	}
	return d.sendIfRoom(c.session.conn, m)
}

// match says how the session wants a record. Rights are checked here because they can change
// while the record waits.
func (c *clientReader) match(r *journal.Record) (m match) {
	if c.isPrivate() {
		m = match{found: true, qos: r.QoS, retain: r.Retain} // settled when it was queued
	}
	for _, sub := range c.subscriptions {
		if filter.Match(sub.Filter, r.Topic) {
			m.add(sub, r)
		}
	}
	m.found = m.found && c.session.rights.CanRead(r.Topic) && !c.channel.withholds(c.session.key, r.Topic, r.Offset)
	return m
}

func (c *clientReader) appendPatterns(patterns []channel.Pattern) []channel.Pattern {
	for _, sub := range c.subscriptions {
		patterns = append(patterns, channel.PatternOf(sub.Filter))
	}
	return patterns
}

func (c *clientReader) matchAgain(_ *session, r *journal.Record) match { return c.match(r) }

func (c *clientReader) tooLarge(d *delivery, _ *Conn, offset uint64) {
	d.consumers.dropAt(c.consumer, offset, lostToSize)
}

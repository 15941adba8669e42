package hub

import (
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/retained"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
)

const (
	// catchUpBytes may be unacknowledged before catching up pauses, so that live messages find room and wait little.
	catchUpBytes = 256 << 10
	// owedPerRound bounds the reads of one round.
	owedPerRound = 256
)

// catchUp sends peers the retained values and deletions that they may lack. Each acknowledgement brings another round.
type catchUp struct {
	env       *env
	merger    *retained.Merger
	channels  *channelTable
	forwarder *forwarder
}

func (c *catchUp) send(p *peer) {
	if !p.isUp() || !p.isCatchingUp() {
		return
	}
	until := c.env.Stopwatch() + stageTime
	goesOn := func() bool { return p.stream.unacknowledgedBytes < catchUpBytes && c.env.Stopwatch() < until }
	left := owedPerRound
	for topic := range p.owed {
		if left == 0 || !goesOn() {
			return
		}
		left--
		p.settle(topic)
		if r := c.merger.Latest(topic); r != nil {
			c.sendValue(p, r)
		}
	}
	for !p.walk.IsDone && goesOn() {
		records, next := c.merger.Next(p.walk)
		for i, r := range records {
			if i > 0 && !goesOn() {
				p.walk.From = r.Topic
				return
			}
			c.sendValue(p, r)
		}
		p.walk = next
		if p.walk.IsDone && p.walksAgain {
			p.oweAll()
		}
	}
}

func (c *catchUp) sendValue(p *peer, r *journal.Record) {
	if !p.shares(c.env, r) || !mayCross(c.channels.of(r.Topic), r.Topic) || !linkframe.HasValidStamp(r) {
		return
	}
	message := linkframe.Message{Record: linkframe.Record{Record: *r}, IsValue: true, Served: c.forwarder.servedHere(r, true)}
	p.send(&linkframe.Frame{Message: &message}, sentFrame{topic: r.Topic, isValue: true})
}

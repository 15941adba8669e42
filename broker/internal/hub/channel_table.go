package hub

import (
	"github.com/holdfast-mqtt/holdfast/broker/internal/channel"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// channelTable has the channels, configured and retired.
type channelTable struct {
	env       *env
	consumers *consumerTable
	index     *subscriptionIndex

	all []*channelLog
}

// of returns the channel that a topic belongs to, or nil.
func (t *channelTable) of(topic string) *channelLog {
	for _, c := range t.all {
		if !c.retired && filter.Match(c.Channel.Filter, topic) {
			return c
		}
	}
	return nil
}

// named prefers a configured channel to a retired one.
func (t *channelTable) named(name string) (found *channelLog) {
	for _, c := range t.all {
		if c.Channel.Name == name && (found == nil || found.retired) {
			found = c
		}
	}
	return found
}

// covering returns the configured channel of a type that has every topic of a filter, or nil.
func (t *channelTable) covering(kind config.ChannelType, text string) *channelLog {
	for _, c := range t.all {
		if c.is(kind) && filter.Covers(c.Channel.Filter, text) {
			return c
		}
	}
	return nil
}

// add files a channel, as retired until the configuration is found to have it.
func (t *channelTable) add(state journal.LogState) *channelLog {
	c := &channelLog{Log: channel.NewLog(t.consumers.source, channel.Shared, state), retired: true, consumers: map[*consumer]struct{}{}}
	t.all = append(t.all, c)
	return c
}

// removeIfRead removes an empty, retired channel, unless a consumer has yet to hear what it missed.
func (t *channelTable) removeIfRead(c *channelLog) {
	for reader := range c.consumers {
		if reader.cursor.Position() < c.End {
			return
		}
	}
	for reader := range c.consumers {
		t.consumers.remove(reader)
	}
	c.Delete(t.env.batch)
	t.env.batch.DeleteHistory(c.Serial)
	t.all = without(t.all, c)
}

// append stores a record once, and tells the consumers that may want it.
func (t *channelTable) append(in *channelLog, r *journal.Record) (result receipt) {
	offset := t.consumers.appendTo(in.Log, r, r.Publisher.Tenant)
	in.unsaved = true
	for _, route := range in.routes {
		if route.selects(r.Topic, offset) {
			t.consumers.notify(route.consumer, offset)
			result.isRouted = true
			if in.rules.Ack == config.AckStored {
				result.cursor, result.offset = route.serial, offset
			}
		}
	}
	for _, queue := range in.workQueues {
		t.consumers.notify(queue.consumer, offset)
	}
	if len(in.consumers) > len(in.required) {
		t.index.single.Match(r.Topic, func(sub **subscription) {
			if s := (*sub).session; !in.withholds(s.key, r.Topic, offset) {
				t.consumers.notify(s.consumerOf(in), offset)
			}
		})
		t.index.shared.Match(r.Topic, func(g **group) {
			if !in.withholdsFromAll(*g, r.Topic, offset) {
				t.consumers.notify((*g).consumerOf(in), offset)
			}
		})
	}
	return result
}

func (t *channelTable) save(batch *journal.Batch) {
	for _, c := range t.all {
		if c.unsaved {
			c.Save(batch)
			c.unsaved = false
		}
	}
}

package session

import (
	"encoding/json"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/wire"
)

type floorNotice struct {
	Channel  string `json:"channel"`
	Position uint64 `json:"position"`
	Floor    uint64 `json:"floor"`
	Missed   uint64 `json:"missed"`
}

// announceFloor tells whoever is connected, once, that retention has passed the consumer.
func (h *Hub) announceFloor(c *consumer) {
	if c.toldOfFloor {
		return
	}
	c.toldOfFloor = true
	if c.session != nil && c.session.conn != nil {
		h.noticeFloor(c, c.session.conn)
	} else if c.group != nil {
		for _, sub := range c.group.online {
			h.noticeFloor(c, sub.session.conn)
		}
	}
}

// noticeFloor tells one connection, if retention has passed the consumer and others know already.
func (h *Hub) noticeFloor(c *consumer, to *Conn) {
	if !c.toldOfFloor {
		h.wake(c)
		return
	}
	name, position, floor := c.channel.Channel.Name, c.cursor.Next(), c.channel.Floor
	payload, err := json.Marshal(floorNotice{name, position, floor, floor - position})
	if h.check(err) {
		h.transmit(to, &journal.Record{Message: wire.Message{Topic: floorPrefix + name, Payload: payload}}, match{}, false, 0, false)
	}
}

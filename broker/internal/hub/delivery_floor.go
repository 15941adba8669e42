package hub

import (
	"encoding/json"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// announceFloor tells whoever is connected, once, that retention has passed the consumer or damage has stopped it.
func (d *delivery) announceFloor(c *consumer) {
	if c.toldOfFloor {
		return
	}
	c.toldOfFloor = true
	for _, to := range c.owner.connections() {
		d.sendFloorNotice(c, to)
	}
}

// tellNewcomer repeats an announcement for a connection that has come since. If there was none,
// the consumer's next turn makes one, should it be needed.
func (d *delivery) tellNewcomer(c *consumer, to *Conn) {
	if c.toldOfFloor {
		d.sendFloorNotice(c, to)
	} else {
		d.consumers.wake(c)
	}
}

func (d *delivery) sendFloorNotice(c *consumer, to *Conn) {
	if !c.cursor.Passed() && !c.isAtDamage() {
		return
	}
	if to.session.rights.SubscribeMount != "" {
		return // the notice's topic is outside every mount
	}
	notice := mqtt.FloorNotice{Channel: c.channel.Channel.Name, Position: c.cursor.Next(), Floor: c.channel.Floor}
	if c.isAtDamage() {
		notice.Floor, notice.Damaged = c.damage.To, true
		d.noteDamageNotice(to, c)
	}
	notice.Missed = notice.Floor - notice.Position
	payload, err := json.Marshal(notice)
	if d.env.check(err) {
		message := wire.Message{Topic: mqtt.FloorPrefix + notice.Channel, Payload: payload}
		d.transmit(to, &journal.Record{Message: message}, match{}, nil, 0, false)
	}
}

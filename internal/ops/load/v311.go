package load

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/dial"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/frame"
)

// connect311 opens a persistent session with no keep-alive.
func (c *Conn) connect311(ctx context.Context, clientID string) (dial.Grant, error) {
	defer c.socket.CloseWith(ctx)()
	const level, noFlags = 4, 0
	c.queue311(packets.CONNECT<<4, text("MQTT"), []byte{level, noFlags, 0, 0}, text(clientID))
	answer, err := c.next()
	if err != nil {
		return dial.Grant{}, err
	}
	if answer.Type() != packets.CONNACK || len(answer.Body) != 2 || answer.Body[1] != 0 {
		return dial.Grant{}, unexpected(answer)
	}
	return dial.Grant{MaximumQoS: 2, ReceiveMaximum: math.MaxUint16, MaximumPacketSize: maxPacketBytes}, nil
}

func (c *Conn) queueSubscribe311(filter string, qos byte) {
	const reservedFlags = 2 // [MQTT-3.8.1-1]
	c.queue311(packets.SUBSCRIBE<<4|reservedFlags, []byte{0, 1}, text(filter), []byte{qos})
}

func granted311(f frame.Frame, qos byte) bool {
	return f.Type() == packets.SUBACK && len(f.Body) == 3 && f.Body[2] == qos
}

func (c *Conn) queue311(first byte, fields ...[]byte) {
	body := slices.Concat(fields...)
	c.out = binary.AppendUvarint(append(c.out, first), uint64(len(body)))
	c.out = append(c.out, body...)
}

func text(value string) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(value))), value...)
}

package transport

import (
	"errors"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/client/internal/outbox"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/dial"
)

// Will is what every connection leaves with its broker.
type Will struct {
	// Seal makes the will of one connection. Each has a new ID, or the store would take a later loss
	// for a copy of an earlier one.
	Seal  func() (outbox.Message, error)
	Delay time.Duration
}

// addTo asks for QoS 1, since a broker without QoS 2 would refuse the whole connection [MQTT-3.2.2-12].
func (w *Will) addTo(request *packets.Connect) error {
	m, err := w.Seal()
	if err != nil {
		return err
	}
	request.WillFlag, request.WillQOS = true, 1
	request.WillTopic, request.WillMessage = m.Topic, m.Payload
	request.WillProperties = &packets.Properties{WillDelayInterval: new(Seconds(w.Delay)), User: userProperties(&m)}
	return nil
}

// mayBlameWill reports whether a broker refused a connection with a code that a will can cause.
func mayBlameWill(err error) bool {
	refused, ok := errors.AsType[dial.RefusedError](err)
	if !ok {
		return false
	}
	_, permanent := reason{code: refused.Connack.ReasonCode}.permanent()
	return permanent
}

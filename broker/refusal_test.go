package broker_test

import (
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"testing"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// exchange sends bytes, since paho's codec has only MQTT 5, and wants exactly these back.
func (c *rawClient) exchange(sent []byte, want ...byte) {
	c.t.Helper()
	c.send(bytes.NewReader(sent))
	got := make([]byte, len(want))
	if _, err := io.ReadFull(c.in, got); err != nil || !bytes.Equal(got, want) {
		c.t.Fatalf("got %x, error %v, want %x", got, err, want)
	}
}

func publish311(id byte, payloadBytes int) []byte {
	body := append([]byte("\x00\x0d7/a/telemetry"), 0, id)
	return slices.Concat(binary.AppendUvarint([]byte{0x32}, uint64(len(body)+payloadBytes)), body, make([]byte, payloadBytes))
}

func TestALargeMessageBlocksAnMQTT3ClientUntilItsRoleRecords(t *testing.T) {
	s := start(t, nil)
	connect := func() *rawClient {
		c := s.dial("a")
		c.exchange([]byte("\x10\x0d\x00\x04MQTT\x04\x02\x00\x00\x00\x01a"), 0x20, 2, 0, 0)
		return c
	}
	backlog := slices.Concat(publish311(1, 70_000), publish311(2, 10), publish311(3, 10), publish311(4, 10))
	for range 2 {
		c := connect()
		c.exchange(backlog)
		c.expectEnd()
	}
	if status := s.Status(); len(status.Stuck) != 1 || status.Stuck[0].Name != "a" || !status.Stuck[0].CouldRecord || status.Received != 0 {
		t.Fatalf("got %+v, want the client stuck", status)
	}

	open := connect()
	must(t, s.Reload(func(o *broker.Options) {
		role := o.Roles["application"]
		role.OnRefusal = config.RefusalRecord
		o.Roles["application"] = role
	}))
	open.exchange(backlog, 0x40, 2, 0, 1, 0x40, 2, 0, 2, 0x40, 2, 0, 3, 0x40, 2, 0, 4)
	if status := s.Status(); len(status.Stuck) != 0 || status.Received != 3 {
		t.Errorf("got %+v, want three received and no one stuck", status)
	}
	isRecord := func(e ledger.Entry) bool {
		return e.Reason == ledger.PacketTooLarge && e.Topic == "7/a/telemetry" && e.Acknowledged == 1
	}
	if drops := s.drops(); !slices.ContainsFunc(drops, isRecord) {
		t.Errorf("the ledger has %+v", drops)
	}
}

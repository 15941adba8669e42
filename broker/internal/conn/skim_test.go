package conn

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/holdfast-mqtt/holdfast/broker/internal/poll"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// input is a connection that is only read.
type input struct {
	net.Conn
	from io.Reader
}

func (in input) Read(into []byte) (int, error) { return in.from.Read(into) }

// stuttering has no input before each byte, as a socket in an event loop may.
type stuttering struct {
	from    io.Reader
	isEmpty bool
}

func (s *stuttering) Read(into []byte) (int, error) {
	s.isEmpty = !s.isEmpty
	if s.isEmpty {
		return 0, poll.ErrNoInput
	}
	return s.from.Read(into[:1])
}

func publish311(qos byte, id uint16, topic string, payloadBytes int) []byte {
	body := append(binary.BigEndian.AppendUint16(nil, uint16(len(topic))), topic...)
	if qos > 0 {
		body = binary.BigEndian.AppendUint16(body, id)
	}
	header := binary.AppendUvarint([]byte{0x30 | qos<<1}, uint64(len(body)+payloadBytes))
	return slices.Concat(header, body, make([]byte, payloadBytes))
}

// readAll describes each packet, and then why the stream has ended.
func readAll(from io.Reader, records bool) (seen []string, largestBuffer int) {
	r := &reader{stream: input{from: from}, decoder: wire.Decoder{MaxSize: 1024, Version: wire.V311}, recordsRefusals: func() bool { return records }, heard: func() {}}
	for {
		batch, violation, err := r.next()
		largestBuffer = max(largestBuffer, len(r.buffer))
		if batch != nil {
			for _, p := range batch.Packets {
				seen = append(seen, fmt.Sprintf("%d %.5s %d refused=%t", p.ID, p.Message.Topic, len(p.Message.Payload), p.Refusal != nil))
			}
		}
		if violation != nil {
			return append(seen, violation.Reason.String()), largestBuffer
		}
		if errors.Is(err, poll.ErrNoInput) {
			r.releaseBuffer()
		}
		if errors.Is(err, io.EOF) {
			return append(seen, "end"), largestBuffer
		}
	}
}

func TestTheStreamGoesOnBehindASkimmedPacket(t *testing.T) {
	stream := slices.Concat(
		publish311(1, 1, "a", 3), publish311(0, 0, "b", 5000), publish311(2, 2, strings.Repeat("c", 3000), 70_000),
		publish311(1, 3, "d/+", 3), publish311(1, 4, "e", 3), publish311(1, 5, "cut", 5000)[:4000],
	)
	for records, want := range map[bool][]string{
		true:  {"1 a 3 refused=false", "0 b 0 refused=true", "2 ccccc 0 refused=true", "3 d/+ 0 refused=true", "4 e 3 refused=false", "end"},
		false: {"1 a 3 refused=false", "0 b 0 refused=true", "0x95"},
	} {
		for _, from := range []io.Reader{bytes.NewReader(stream), iotest.OneByteReader(bytes.NewReader(stream)), &stuttering{from: bytes.NewReader(stream)}} {
			if got, _ := readAll(from, records); !slices.Equal(got, want) {
				t.Errorf("records: %t, got %q", records, got)
			}
		}
	}
}

func TestAnOversizedPacketIsNeverHeld(t *testing.T) {
	overTheLimit := binary.AppendUvarint([]byte{0x32}, wire.MaxSkimSize)
	got, largestBuffer := readAll(bytes.NewReader(slices.Concat(publish311(1, 1, "a", 8<<20), overTheLimit)), true)
	if !slices.Equal(got, []string{"1 a 0 refused=true", "0x95"}) || largestBuffer > busyReadBytes {
		t.Errorf("got %q, with a buffer of %d bytes", got, largestBuffer)
	}
}

func TestAnOversizedPacketKeepsItsConnectionAliveAndWeighsAsOne(t *testing.T) {
	weigh := func(payloadBytes int) (weight, heard int) {
		r := &reader{
			stream: input{from: bytes.NewReader(publish311(1, 1, "a", payloadBytes))}, decoder: wire.Decoder{MaxSize: 1024, Version: wire.V311},
			recordsRefusals: func() bool { return true }, heard: func() { heard++ },
		}
		batch, _, _ := r.next()
		return batch.Packets[0].Weight, heard
	}
	little, _ := weigh(2000)
	if much, heard := weigh(8 << 20); much != little || heard < 8<<20/busyReadBytes-1 {
		t.Errorf("it weighs %d against %d, and was heard %d times", much, little, heard)
	}
}

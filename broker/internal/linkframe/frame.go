// Package linkframe has what linked brokers say to each other. A frame is its length in four bytes,
// and a CBOR map. A reader ignores the keys that it does not know.
package linkframe

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/fxamacker/cbor/v2"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	lengthBytes = 4
	// maxBytes has room for the largest packet that MQTT allows.
	maxBytes = 288 << 20
	// maxStamp leaves room to count on from any stamp.
	maxStamp = 1<<62 - 1<<50
)

// Frame has one of its fields set.
type Frame struct {
	Hello  *Hello    `cbor:"1,keyasint,omitempty"`
	Listen *Listener `cbor:"2,keyasint,omitempty"`
	// Forget is the ID of a listener that has gone.
	Forget uint64 `cbor:"3,keyasint,omitempty"`
	// WantsAll says whether the sender has listeners that it has not announced.
	WantsAll *bool    `cbor:"4,keyasint,omitempty"`
	Message  *Message `cbor:"5,keyasint,omitempty"`
	// Ack counts the frames, other than Ack, Ping and Pong, that have taken effect on this connection, and are durable.
	Ack uint64 `cbor:"6,keyasint,omitempty"`
	// Ping is the sender's clock, in Unix nanoseconds.
	Ping int64 `cbor:"7,keyasint,omitempty"`
	Pong *Pong `cbor:"8,keyasint,omitempty"`
	// IsListed ends the listeners that follow a Hello, and voids those from before it.
	IsListed bool `cbor:"9,keyasint,omitempty"`
	// NewRun replaces the Run of the sender's Hello, and so asks for all values again.
	NewRun uint64 `cbor:"10,keyasint,omitempty"`
}

// Hello begins a connection, and the list of the sender's listeners. One that stops sends it again, with an empty list.
type Hello struct {
	// Run changes whenever the sender may have lost or left out some of the values that it has acknowledged.
	Run uint64 `cbor:"1,keyasint"`
}

// Listener is a subscription of a session that is not persistent.
type Listener struct {
	ID       uint64 `cbor:"1,keyasint"`
	Tenant   string `cbor:"2,keyasint,omitempty"`
	Name     string `cbor:"3,keyasint,omitempty"`
	ClientID string `cbor:"4,keyasint"`
	Filter   string `cbor:"5,keyasint"`
	// Share is the name of a shared subscription.
	Share   string `cbor:"6,keyasint,omitempty"`
	NoLocal bool   `cbor:"7,keyasint,omitempty"`
	// Age is that of its connection. Unlike a time, it needs no common clock.
	Age time.Duration `cbor:"8,keyasint,omitempty"`
}

// Message is something that was published, or a retained value, or both.
type Message struct {
	Record Record `cbor:"1,keyasint"`
	// IsLive says that it has just been published.
	IsLive bool `cbor:"2,keyasint,omitempty"`
	// IsValue says that it sets or deletes its topic's retained message.
	IsValue bool `cbor:"3,keyasint,omitempty"`
	// IsLogged says that it is a record of an append channel, whose subscribers are told its source.
	IsLogged bool `cbor:"4,keyasint,omitempty"`
	// Served are the clients that get it from another broker.
	Served []Served `cbor:"5,keyasint,omitempty"`
	// Groups are the shared subscriptions that the receiver has to give it to.
	Groups []Group `cbor:"6,keyasint,omitempty"`
	// Entrusted are the clients that another broker passes over, because the receiver is to give it to them.
	Entrusted []Client `cbor:"7,keyasint,omitempty"`
}

// Client names a session.
type Client struct {
	_                      struct{} `cbor:",toarray"`
	Tenant, Name, ClientID string
}

// Served is a client that needs no copy from the receiver.
type Served struct {
	_      struct{} `cbor:",toarray"`
	Client uint64
	// Silence is how long its other connection has sent nothing. If its connection to the receiver
	// is younger than that, the client may have moved, and gets a copy after all.
	Silence time.Duration
}

// ClientOf is short for a session's key, since a message may name thousands.
func ClientOf(key *journal.Publisher) uint64 {
	const odd = 0x9E3779B97F4A7C15
	return (xxhash.Sum64String(key.Tenant)*odd+xxhash.Sum64String(key.Name))*odd + xxhash.Sum64String(key.ClientID)
}

// Group names a shared subscription.
type Group struct {
	_                    struct{} `cbor:",toarray"`
	Tenant, Name, Filter string
}

// Pong answers a Ping.
type Pong struct {
	Ping int64 `cbor:"1,keyasint"`
	// Clock is the sender's, when it answered.
	Clock int64 `cbor:"2,keyasint"`
}

// Record travels as the journal's block of one record.
type Record struct{ journal.Record }

// MarshalBinary implements encoding.BinaryMarshaler.
func (r Record) MarshalBinary() ([]byte, error) {
	return journal.AppendBlock(nil, []journal.Record{r.Record}), nil
}

// UnmarshalBinary implements encoding.BinaryUnmarshaler.
func (r *Record) UnmarshalBinary(block []byte) error {
	records, err := journal.DecodeBlock(nil, append([]byte(nil), block...))
	if err == nil {
		r.Record = records[0]
	}
	return err
}

// HasValidStamp reports whether a record can travel as a value. A peer ends the connection at one that cannot.
func HasValidStamp(r *journal.Record) bool {
	stamp := r.Stamp().Time
	return stamp > 0 && stamp <= maxStamp
}

// IsCounted reports whether the frame is one of those that an Ack counts.
func (f *Frame) IsCounted() bool { return f.Ack == 0 && f.Ping == 0 && f.Pong == nil }

// Append encodes a frame.
func Append(out []byte, f *Frame) []byte {
	encoded, _ := cbor.Marshal(f) // none of its types can fail
	return append(binary.BigEndian.AppendUint32(out, uint32(len(encoded))), encoded...)
}

// A message may name as many clients as a broker has.
var decoding, _ = cbor.DecOptions{MaxArrayElements: 1 << 24, UTF8: cbor.UTF8DecodeInvalid}.DecMode()

// Read returns the next frame, which is well formed, and its size.
func Read(from io.Reader) (f Frame, size int, _ error) {
	var length [lengthBytes]byte
	if _, err := io.ReadFull(from, length[:]); err != nil {
		return f, 0, err
	}
	claimed := binary.BigEndian.Uint32(length[:])
	if claimed > maxBytes {
		return f, 0, fmt.Errorf("the peer has sent a frame of %d bytes, which no message needs", claimed)
	}
	encoded := make([]byte, claimed)
	if _, err := io.ReadFull(from, encoded); err != nil {
		return f, 0, err
	}
	err := decoding.Unmarshal(encoded, &f)
	if err == nil {
		err = f.check()
	}
	if err != nil {
		return f, 0, fmt.Errorf("the peer has sent a malformed frame: %w", err)
	}
	return f, lengthBytes + len(encoded), nil
}

// check keeps out whatever a client's packet could not have had either.
func (f *Frame) check() error {
	if f.Listen != nil {
		if err := filter.Check(f.Listen.Filter); err != nil {
			return err
		}
	}
	if f.Message == nil {
		return nil
	}
	r := &f.Message.Record
	if r.Publisher == nil || r.QoS > 2 {
		return errors.New("a message has no publisher, or no valid QoS")
	}
	if f.Message.IsValue && !HasValidStamp(&r.Record) {
		return errors.New("a retained value has no valid time")
	}
	return errors.Join(filter.CheckTopic(r.Topic), wire.CheckProperties(r.Properties))
}

// Package load puts load on any MQTT 5 broker at little cost to the cores that it shares with it.
// A connection has one goroutine, answers all that one read brings with one write, and fills in
// a template for each message. It retries nothing: any failure is an error, but for
// the refusals that Offer counts.
package load

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/dial"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/frame"
)

const (
	// silenceLimit is how long a broker may leave a client waiting.
	silenceLimit = time.Minute
	// maxPacketBytes is what a connection tells the broker that it accepts.
	maxPacketBytes = 1 << 20
)

// Client says where to connect, and as whom. Its session is persistent, as a device's is.
type Client struct {
	// Address is host:port.
	Address string
	// TLS is nil for plain TCP.
	TLS *tls.Config
	ID  string
	// ReceiveMaximum is 1,000 if zero.
	ReceiveMaximum uint16
	// SessionExpiry is an hour if zero.
	SessionExpiry time.Duration
	// Will, if set, is published at QoS 1 once the connection has been lost for its Delay.
	Will *Will
	// MQTT311 is for a broker without MQTT 5, and leaves out the three settings above. Such a client can subscribe,
	// consume, and publish a stream with Text IDs. Those packets are encoded for MQTT 5, so their empty list of properties
	// arrives as a zero at the start of the payload.
	MQTT311 bool
}

// Will is a client's last message.
type Will struct {
	Topic   string
	Payload []byte
	Delay   time.Duration
}

// Conn is for one goroutine at a time. It has no keep-alive, so it can stay idle.
type Conn struct {
	socket *dial.Conn
	in     *frame.Reader
	out    []byte
	grant  dial.Grant
	is311  bool
}

// Dial returns once the broker has accepted the client.
func Dial(ctx context.Context, client Client) (*Conn, error) {
	socket, err := dial.Endpoint{Address: client.Address, TLS: client.TLS}.DialAndHandshake(ctx, silenceLimit)
	if err != nil {
		return nil, err
	}
	c := &Conn{socket: socket, in: frame.NewReader(socket, 4<<10), is311: client.MQTT311}
	_ = socket.SetDeadline(time.Now().Add(silenceLimit)) // It fails only on a closed socket, as Connect then does.
	if c.is311 {
		c.grant, err = c.connect311(ctx, client.ID)
	} else {
		c.grant, err = socket.Connect(ctx, client.request(), c.in, maxPacketBytes)
	}
	if err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("%s cannot connect to %s: %w", client.ID, client.Address, err)
	}
	return c, nil
}

func (client *Client) request() packets.Connect {
	request := packets.Connect{ClientID: client.ID, Properties: &packets.Properties{
		SessionExpiryInterval: new(uint32(cmp.Or(client.SessionExpiry, time.Hour).Seconds())),
		MaximumPacketSize:     new(uint32(maxPacketBytes)),
		ReceiveMaximum:        new(cmp.Or(client.ReceiveMaximum, 1000)),
	}}
	if will := client.Will; will != nil {
		request.WillFlag, request.WillQOS, request.WillTopic, request.WillMessage = true, 1, will.Topic, will.Payload
		request.WillProperties = &packets.Properties{WillDelayInterval: new(uint32(will.Delay.Seconds()))}
	}
	return request
}

// Close disconnects, and waits for the broker to hang up, so that it has read every acknowledgement.
func (c *Conn) Close() { c.disconnect(&packets.Properties{}) }

// Leave is Close that ends the session too.
func (c *Conn) Leave() { c.disconnect(&packets.Properties{SessionExpiryInterval: new(uint32(0))}) }

// Drop closes the socket without a DISCONNECT, as a lost link does.
func (c *Conn) Drop() { _ = c.socket.Close() }

func (c *Conn) disconnect(properties *packets.Properties) {
	if c.is311 {
		c.queue311(packets.DISCONNECT << 4)
	} else {
		c.queue(&packets.Disconnect{Properties: properties})
	}
	if c.flush() == nil {
		_, _ = io.Copy(io.Discard, c.in)
	}
	_ = c.socket.Close()
}

func (c *Conn) queue(p io.WriterTo) { c.out = appendPacket(c.out, p) }

// arrivesBy waits for the broker's next byte. Any error but the time running out shows in the next read.
func (c *Conn) arrivesBy(deadline time.Time) bool {
	_ = c.socket.SetReadDeadline(deadline)
	_, err := c.in.Peek(1)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

func (c *Conn) flush() error {
	err := c.socket.SetDeadline(time.Now().Add(silenceLimit))
	if err == nil && len(c.out) > 0 {
		_, err = c.socket.Write(c.out)
	}
	c.out = c.out[:0]
	return err
}

// next returns a packet that is valid until the next call. It writes what is queued before it waits.
func (c *Conn) next() (frame.Frame, error) {
	if !c.in.HasFrame() {
		if err := c.flush(); err != nil {
			return frame.Frame{}, err
		}
	}
	return c.in.Frame(maxPacketBytes)
}

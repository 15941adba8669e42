package link

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
)

const (
	// pingInterval is also how often the peer's certificate is checked again.
	pingInterval = 500 * time.Millisecond
	// silenceLimit ends a connection on which nothing has come.
	silenceLimit = 3 * time.Second
	// longestTrip is the slowest ping that still says something of the clocks. Its error is half of that at most.
	longestTrip = 500 * time.Millisecond

	// lastWriteTime is how long a broker that stops waits for its last frames to leave.
	lastWriteTime = 100 * time.Millisecond

	// inboxBytes may be read ahead of the loop.
	inboxBytes = 1 << 20
	// frameOverhead is about what a frame takes in memory beside its bytes.
	frameOverhead = 256
	// pongRoom keeps answers from piling up for a peer that asks and does not read.
	pongRoom = 64 << 20
)

var (
	errSilent = fmt.Errorf("it has been silent for %s", silenceLimit)
	errClosed = errors.New("it has closed the connection")
)

// connection carries frames in both directions. It is the hub's Link to the peer.
type connection struct {
	peer   *peer
	socket *tls.Conn
	state  tls.ConnectionState
	in     *bufio.Reader
	ended  context.Context
	end    context.CancelCauseFunc

	// Each of these channels has a token when the other side of its queue should look again.
	hasOutput, hasInput, hasRoom chan struct{}

	mutex      sync.Mutex
	output     []byte
	input      []linkframe.Frame
	inputBytes int
}

func newConnection(p *peer, socket *tls.Conn, in *bufio.Reader) *connection {
	c := &connection{
		peer: p, socket: socket, state: socket.ConnectionState(), in: in,
		hasOutput: make(chan struct{}, 1), hasInput: make(chan struct{}, 1), hasRoom: make(chan struct{}, 1),
	}
	c.ended, c.end = context.WithCancelCause(p.stopped)
	return c
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (c *connection) await(token chan struct{}) (isOpen bool) {
	select {
	case <-token:
		return true
	case <-c.ended.Done():
		return false
	}
}

// Send implements hub.Link. The hub bounds what it sends by what the peer has acknowledged.
func (c *connection) Send(reply hub.Reply) {
	if reply.Close {
		c.end(errors.New("its settings have changed, or it was too far behind"))
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.output = append(c.output, reply.Data...)
	signal(c.hasOutput)
}

// Backlog implements hub.Link.
func (c *connection) Backlog() int {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return len(c.output)
}

// discard closes the socket beneath TLS, whose own farewell would wait for a peer that does not read.
func (c *connection) discard() {
	c.end(nil)
	_ = c.socket.NetConn().Close()
}

// run returns why the connection has ended, once the hub knows that it has.
func (c *connection) run() error {
	if err := c.socket.SetDeadline(time.Time{}); err != nil {
		c.end(err)
	}
	var parts sync.WaitGroup
	parts.Go(func() { c.end(c.read()) })
	parts.Go(func() { c.end(c.watch()) })
	written := make(chan struct{})
	parts.Go(func() {
		defer close(written)
		c.end(c.write())
	})
	c.end(c.feedHub())
	select {
	case <-written:
	case <-time.After(lastWriteTime):
	}
	c.discard()
	parts.Wait()
	_ = c.callHub(func(g *hub.Peering) { g.Disconnect(c) }) // it fails only once the broker has stopped
	return context.Cause(c.ended)
}

// callHub waits for as long as the broker runs, so that no call is left to take effect after a later one.
func (c *connection) callHub(run func(*hub.Peering)) error {
	return c.peer.options.Queue.Call(context.Background(), func(h *hub.Hub) { run(h.Peering()) })
}

// feedHub gives the hub all that has come during its last turn, so the frames share a round and its sync.
func (c *connection) feedHub() error {
	var isKnown bool
	if err := c.callHub(func(g *hub.Peering) { isKnown = g.Connect(c.peer.name, c) }); err != nil {
		return err
	}
	if !isKnown {
		return errors.New("it has left the configuration")
	}
	for isUp := false; c.await(c.hasInput); {
		if err := c.passInput(); err != nil {
			return err
		}
		if !isUp {
			isUp = true
			c.peer.noteUp()
		}
	}
	return c.passInput()
}

// passInput takes the last frames of a peer that has closed the connection, but none of one that is no longer trusted.
func (c *connection) passInput() error {
	frames := c.takeInput()
	for len(frames) > 0 && (c.ended.Err() == nil || errors.Is(context.Cause(c.ended), errClosed)) {
		if err := c.callHub(func(g *hub.Peering) { frames = g.Receive(c, frames) }); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) takeInput() []linkframe.Frame {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	frames := c.input
	c.input, c.inputBytes = nil, 0
	signal(c.hasRoom)
	return frames
}

func (c *connection) addInput(f linkframe.Frame, size int) (isFull bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.input = append(c.input, f)
	c.inputBytes += size + frameOverhead
	signal(c.hasInput)
	return c.inputBytes >= inboxBytes
}

// Read counts the silence from each byte, so a large frame may take its time.
func (c *connection) Read(into []byte) (int, error) {
	if c.in.Buffered() == 0 {
		if err := c.socket.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
			return 0, err
		}
	}
	return c.in.Read(into)
}

func (c *connection) read() error {
	for {
		f, size, err := linkframe.Read(c)
		now := c.peer.options.Now().UnixNano()
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			return errSilent
		case errors.Is(err, io.EOF):
			return errClosed
		case err != nil:
			return err
		case f.Ping != 0 && c.Backlog() > pongRoom:
		case f.Ping != 0:
			c.sendFrame(&linkframe.Frame{Pong: &linkframe.Pong{Ping: f.Ping, Clock: now}})
		case f.Pong != nil:
			if trip := now - f.Pong.Ping; trip >= 0 && trip <= int64(longestTrip) {
				c.peer.noteClock(time.Duration(f.Pong.Clock - f.Pong.Ping - trip/2))
			}
		default:
			if isFull := c.addInput(f, size); isFull && !c.await(c.hasRoom) {
				return nil
			}
		}
	}
}

func (c *connection) sendFrame(f *linkframe.Frame) {
	c.Send(hub.Reply{Data: linkframe.Append(nil, f)})
}

func (c *connection) write() error {
	for c.await(c.hasOutput) {
		if err := c.flush(); err != nil {
			return err
		}
	}
	if c.peer.stopped.Err() == nil {
		return nil
	}
	return c.flush() // the broker's last round
}

func (c *connection) flush() error {
	c.mutex.Lock()
	output := c.output
	c.output = nil
	c.mutex.Unlock()
	_, err := c.socket.Write(output)
	return err
}

// watch shows the peer that the connection is alive, and ends it once the peer's certificate is revoked or has expired.
func (c *connection) watch() error {
	ticker := time.NewTicker(pingInterval)
	defer ticker.Stop()
	for {
		if err := c.peer.checkCertificate(c); err != nil {
			return err
		}
		c.sendFrame(&linkframe.Frame{Ping: c.peer.options.Now().UnixNano()})
		select {
		case <-ticker.C:
		case <-c.ended.Done():
			return nil
		}
	}
}

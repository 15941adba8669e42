package broker

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/pires/go-proxyproto"
)

// proxyTimeout is how long a load balancer has for its header.
const proxyTimeout = 5 * time.Second

// letIn applies what a listener decides before any handshake, and then serves the connection.
func (b *Broker) letIn(socket net.Conn, listener string) {
	defer func() { _ = socket.Close() }()
	client, on := socket, b.current().Listeners[listener]
	if on.Proxies.Contain(addressOf(socket)) {
		var err error
		if client, err = b.unwrapProxy(socket); err != nil {
			b.turnAway(socket, "proxy", err)
			return
		}
	}
	if !on.Admits(addressOf(client)) {
		b.turnAway(client, "address", fmt.Errorf("the allow and deny lists of the listener %s keep this address out", listener))
		return
	}
	waiting, cancel := context.WithCancel(b.stopped)
	g, err := b.lobby.enter(addressOf(client), func() {
		cancel()
		_ = socket.Close()
	})
	if err == nil {
		defer b.lobby.leave(g)
		err = b.lobby.await(waiting, g, b.current().Limits.Rate.Connections)
	}
	if cancel(); err != nil {
		b.turnAway(client, "rate", err)
		return
	}
	b.serve(client, listener, func() { b.lobby.leave(g) })
}

func (b *Broker) turnAway(socket net.Conn, reason string, cause error) {
	// Load balancers probe a port by connecting and leaving.
	if !errors.Is(cause, io.EOF) && b.stopped.Err() == nil {
		b.metrics.turnedAway.WithLabelValues(reason).Inc()
		b.options.Logger.Info("turned a connection away", "address", socket.RemoteAddr().String(), "cause", cause)
	}
}

// unwrapProxy reads a PROXY header of version 1 or 2, and returns the client's connection.
func (b *Broker) unwrapProxy(socket net.Conn) (net.Conn, error) {
	hangUp := func() { _ = socket.Close() }
	g, err := b.lobby.enter(addressOf(socket), hangUp)
	if err != nil {
		return nil, err
	}
	defer b.lobby.leave(g)
	defer context.AfterFunc(b.stopped, hangUp)()
	_ = socket.SetReadDeadline(time.Now().Add(proxyTimeout))
	in := bufio.NewReader(socket)
	if _, err := in.Peek(1); err != nil {
		return nil, err
	}
	header, err := proxyproto.Read(in)
	if err != nil {
		return nil, fmt.Errorf("this address is among the listener's proxies, so it has to start with a PROXY header (%s)", err.Error())
	}
	client := &proxied{Conn: socket, remote: socket.RemoteAddr(), early: make([]byte, in.Buffered())}
	// A header without an address is of the load balancer's own connection.
	if source, _, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		client.remote = source
	}
	_, err = io.ReadFull(in, client.early)
	return client, err
}

// proxied is a connection whose PROXY header has been read.
type proxied struct {
	net.Conn
	remote net.Addr
	early  []byte // what came with the header
}

func (p *proxied) RemoteAddr() net.Addr { return p.remote }

func (p *proxied) Read(buffer []byte) (int, error) {
	if len(p.early) == 0 {
		p.early = nil
		return p.Conn.Read(buffer)
	}
	n := copy(buffer, p.early)
	p.early = p.early[n:]
	return n, nil
}

func (p *proxied) CloseWrite() error { return p.Conn.(*net.TCPConn).CloseWrite() }

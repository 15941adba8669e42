package conn

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
)

// proxyTimeout is how long a load balancer has for its header.
const proxyTimeout = 5 * time.Second

// unwrapProxy reads a PROXY header of version 1 or 2, and returns the client's connection.
func (s *Server) unwrapProxy(socket net.Conn) (net.Conn, error) {
	hangUp := func() { _ = socket.Close() }
	entry, err := s.Pending.Add(admission.AddressOf(socket), hangUp)
	if err != nil {
		return nil, err
	}
	defer s.Pending.Remove(entry)
	defer context.AfterFunc(s.stopped, hangUp)()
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

func (p *proxied) CloseWrite() error { return p.Conn.(halfCloser).CloseWrite() }

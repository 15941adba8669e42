package link

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
)

var (
	errNoLink  = errors.New("it has no link to this broker; upgrade it, give it this configuration and reload it")
	errUnknown = errors.New("it has the link, but does not know this broker yet; if that lasts, give it this configuration and reload it")
	errRefused = errors.New("it refuses this broker's certificate, and its log says why")
	errNoCall  = errors.New("it answers, but has not connected to this broker; check this broker's admin_url in its configuration")
)

// dial returns a connection. Without one and without an error, the peer has been asked to make it.
func (p *peer) dial() (*connection, error) {
	ctx, cancel := context.WithTimeout(p.stopped, dialTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSuffix(p.url, "/")+admin.PathLink, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Connection", "Upgrade")
	request.Header.Set("Upgrade", admin.LinkProtocol)
	address := request.URL.Host
	if request.URL.Port() == "" {
		address = net.JoinHostPort(request.URL.Hostname(), "443")
	}
	_, secure := p.options.Targets()
	socket, err := (&tls.Dialer{Config: secure}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	c := newConnection(p, socket.(*tls.Conn), bufio.NewReader(socket))
	keep := context.AfterFunc(ctx, c.discard)
	isUpgraded, err := p.upgrade(c, request)
	if !keep() {
		return nil, fmt.Errorf("it has not answered within %s", dialTimeout)
	}
	if !isUpgraded {
		c.discard()
		return nil, err
	}
	return c, nil
}

func (p *peer) upgrade(c *connection, request *http.Request) (isUpgraded bool, _ error) {
	if err := p.checkCertificate(c); err != nil {
		return false, err
	}
	if err := request.Write(c.socket); err != nil {
		return false, err
	}
	response, err := http.ReadResponse(c.in, request) //nolint:bodyclose // the caller closes the socket, and does not wait for a body
	if err != nil {
		return false, err
	}
	switch response.StatusCode {
	case http.StatusSwitchingProtocols:
		return true, nil
	case http.StatusAccepted:
		return false, p.noteAsked()
	case http.StatusNotFound:
		return false, errNoLink
	case http.StatusConflict:
		return false, errUnknown
	case http.StatusForbidden:
		return false, errRefused
	}
	return false, fmt.Errorf("%s answered %d; check that this is a broker's admin address", p.url, response.StatusCode)
}

// noteAsked fails if the peer has been asked before, and has not connected since.
func (p *peer) noteAsked() error {
	wasAsked := p.isAsked
	p.isAsked = true
	if wasAsked {
		return errNoCall
	}
	return nil
}

// Accept answers another broker's request for admin.PathLink.
func (l *Links) Accept(w http.ResponseWriter, r *http.Request, who rights.Identity) {
	p := l.withIdentity(who)
	switch {
	case !l.options.IsOn() || r.Header.Get("Upgrade") != admin.LinkProtocol:
		http.NotFound(w, r) // as a release without the link does
		return
	case p == nil:
		w.WriteHeader(http.StatusConflict) // also for a moment, while this broker starts or reloads
		return
	case p.connects():
		p.retryNow()
		w.WriteHeader(http.StatusAccepted)
		return
	}
	socket, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		http.Error(w, "the link needs HTTP/1.1", http.StatusHTTPVersionNotSupported)
		return
	}
	c := newConnection(p, socket.(*tls.Conn), buffered.Reader)
	err = socket.SetDeadline(time.Now().Add(silenceLimit))
	if err == nil {
		_, err = fmt.Fprintf(socket, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", admin.LinkProtocol)
	}
	if err != nil {
		c.discard()
		return
	}
	p.take(c)
}

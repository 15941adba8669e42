package conn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
	"unique"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// pendingClient is a connection that has not signed in yet.
type pendingClient struct {
	server   *Server
	deadline time.Time
	request  login.Request
	// in and out are nil for HTTP.
	in  *reader
	out *writer
	// method is empty until the client has presented something.
	method config.AuthMethod
}

// newPendingClient starts the time that the client has to sign in.
func (s *Server) newPendingClient(socket net.Conn, listener string) *pendingClient {
	on := s.Settings().Listeners[listener]
	return &pendingClient{
		server: s, deadline: time.Now().Add(connectTimeout(on)),
		request: login.Request{ListenerName: listener, Listener: on, Address: socket.RemoteAddr().String()},
	}
}

// signIn returns the login and the batch that holds CONNECT. If it refuses the client, it returns nil.
func (p *pendingClient) signIn() (*openLogin, *events.Batch) {
	batch, err := p.next()
	if err != nil {
		p.refuse(err)
		return nil, nil
	}
	open, err := p.authenticate(batch.Packets[0].Connect)
	if err != nil {
		batch.Recycle()
		p.refuse(err)
		return nil, nil
	}
	p.server.Metrics.CountLogin(p.method, true)
	return open, batch
}

func (p *pendingClient) next() (*events.Batch, error) {
	batch, violation, err := p.in.next()
	if violation != nil {
		return nil, violation
	}
	return batch, err
}

func (p *pendingClient) authenticate(connect *wire.Connect) (_ *openLogin, err error) {
	s, request := p.server, &p.request
	request.ClientID, request.UserName, request.Password = connect.ClientID, connect.UserName, connect.Password
	defer clear(connect.Password)
	var grant login.Grant
	var connackData []byte
	if connect.AuthMethod != "" {
		p.method = config.AuthSCRAM
		grant, connackData, err = p.exchange(connect)
	} else {
		grant, err = p.checkRequest()
	}
	if err != nil {
		return nil, err
	}
	origin := p.originOf(&grant)
	origin.AuthData = connackData
	open := p.newLogin(grant, func(id rights.Identity) *hub.Conn { return hub.NewConn(p.out, id, origin) })
	open.mechanism = connect.AuthMethod
	p.out.sender = open.sender
	return open, s.logins.track(open)
}

// checkRequest signs the client in by what it has presented, which is every way but an exchange.
func (p *pendingClient) checkRequest() (login.Grant, error) {
	ctx, cancel := context.WithDeadline(p.server.stopped, p.deadline)
	defer cancel()
	grant, err := p.server.Settings().Providers.SignIn(ctx, p.request)
	p.method = grant.Method
	return grant, err
}

func (p *pendingClient) originOf(grant *login.Grant) hub.Origin {
	origin := hub.Origin{Address: p.request.Address, UserName: grant.UserName, CertificateName: grant.CertificateName()}
	if certificate := grant.FirstToExpire(); certificate != nil {
		// Sub saturates, so a certificate until the year 9999 ends as late as the number can say.
		origin.CertificateExpires = int64(certificate.NotAfter.Sub(time.Unix(0, 0)))
	}
	return origin
}

// newLogin returns a login that is not tracked yet.
func (p *pendingClient) newLogin(grant login.Grant, newConn func(rights.Identity) *hub.Conn) *openLogin {
	tenant := unique.Make(grant.Identity.Tenant)
	grant.Identity.Tenant = tenant.Value()
	sender := p.server.Queue.NewSender(newConn(grant.Identity), grant.Identity)
	return &openLogin{server: p.server, sender: sender, listener: p.request.ListenerName, grant: grant, tenant: tenant}
}

// exchange runs an enhanced authentication (MQTT 5, 4.12) up to the data for the CONNACK.
func (p *pendingClient) exchange(connect *wire.Connect) (none login.Grant, connackData []byte, _ error) {
	exchange, err := p.server.Settings().Providers.StartSCRAM(p.request, connect.AuthMethod)
	if err != nil {
		return none, nil, err
	}
	for message := connect.AuthData; ; {
		answer, grant, err := exchange.Step(message)
		if err != nil {
			return none, nil, err
		}
		if grant != nil {
			return *grant, answer, nil
		}
		p.out.Send(hub.Reply{Data: wire.Encoder{Version: wire.V5}.Auth(nil, wire.ContinueAuth, connect.AuthMethod, answer)}) // [MQTT-4.12.0-2]
		batch, err := p.next()
		if err != nil {
			return none, nil, fmt.Errorf("the SCRAM exchange broke off: %w", err)
		}
		packet := batch.Packets[0]
		batch.Recycle()
		switch {
		case packet.Type == wire.TypeDisconnect:
			return none, nil, errors.New("the client gave the SCRAM exchange up")
		case packet.Type != wire.TypeAuth || packet.Reason != wire.ContinueAuth: // [MQTT-3.1.2-30] [MQTT-4.12.0-3]
			return none, nil, &wire.Error{Reason: wire.ProtocolError, Detail: "until CONNACK, a client can only continue its authentication"}
		}
		message = packet.Auth.Data
	}
}

// refuse tells a client how it broke the protocol, but never what was wrong with its credentials.
func (p *pendingClient) refuse(cause error) {
	var connack []byte
	encoder := wire.Encoder{Version: p.in.decoder.Version}
	switch violation, isViolation := errors.AsType[*wire.Error](cause); {
	case isViolation:
		connack = encoder.Refuse(nil, violation)
	case errors.Is(cause, login.ErrMechanism):
		connack = encoder.Refuse(nil, &wire.Error{Reason: wire.BadAuthMethod}) // [MQTT-4.12.0-1]
	case p.method != "":
		connack = encoder.Refuse(nil, &wire.Error{Reason: wire.NotAuthorized}) // [MQTT-4.12.0-4]
	}
	p.logRefusal(cause)
	p.out.Send(hub.Reply{Data: connack, Close: true})
}

func (p *pendingClient) logRefusal(cause error) {
	s := p.server
	// Load balancers probe a port by connecting and leaving.
	if p.method == "" && errors.Is(cause, io.EOF) || s.stopped.Err() != nil {
		return
	}
	if errors.Is(cause, os.ErrDeadlineExceeded) {
		cause = fmt.Errorf("the client did not sign in within %s, which is the listener's connect_timeout: %w", connectTimeout(p.request.Listener), cause)
	}
	log := s.Logger.With("address", p.request.Address, "listener", p.request.ListenerName)
	if p.method == "" {
		log.Info("refused a connection", "cause", cause)
		return
	}
	s.Metrics.CountLogin(p.method, false)
	log.Info("refused a login", "method", p.method, "client", fmt.Sprintf("%.128s", p.request.ClientID), "cause", cause)
}

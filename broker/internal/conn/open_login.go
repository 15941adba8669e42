package conn

import (
	"errors"
	"sync"
	"time"
	"unique"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// loginEnded is all that a client is told when its login ends. The device library reads the Cause, so
// that it does not blame a message in flight. Its first release compares the Detail, so neither may change.
var loginEnded = &wire.Error{Reason: wire.NotAuthorized, Cause: wire.LoginEnded, Detail: mqtt.LoginEndedText}

// openLogin is the login of an open connection. It is checked again for as long as the connection lasts.
type openLogin struct {
	server    *Server
	sender    *events.Sender
	listener  string
	mechanism string
	// tenant has all of a tenant's connections share one copy of its name, which is looked up for each packet.
	tenant unique.Handle[string]
	// exchange is a re-authentication under way. Only the connection's reader touches it.
	exchange *login.Exchange

	// mu is held from a check until its result is scheduled, so that an older result cannot replace a newer one.
	mu    sync.Mutex
	grant login.Grant
}

func (o *openLogin) current() login.Grant {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.grant
}

// recheck says why the login no longer holds. If it does hold, recheck schedules the next check.
func (o *openLogin) recheck() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	settings := o.server.Settings()
	until, err := settings.Providers.Recheck(&o.grant, settings.Listeners[o.listener], time.Now())
	if err == nil {
		o.server.logins.schedule(o, until)
	}
	return err
}

func (o *openLogin) logEnd(cause error) {
	grant := o.current()
	log := o.server.Logger
	if errors.As(cause, new(*access.RevokedError)) {
		log = log.With(logging.Always()) // tokens run out all the time, but each revocation is an event
	}
	log.Info("a login no longer holds",
		"tenant", grant.Identity.Tenant, "identity", grant.Identity.Name, "listener", o.listener, "method", grant.Method, "cause", cause)
}

// reauthenticate takes an AUTH packet after CONNACK (MQTT 5, 4.12.1). Other packets go on meanwhile, under the old login.
func (o *openLogin) reauthenticate(packet *wire.Packet) *wire.Error {
	if starts := packet.Reason == wire.Reauthenticate; starts == (o.exchange != nil) {
		return &wire.Error{Reason: wire.ProtocolError, Detail: "re-authentication starts with reason 0x19, and goes on with 0x18"}
	}
	reason, answer, err := o.step(packet.Auth.Data)
	if err != nil || reason == wire.Success {
		o.server.Metrics.CountLogin(config.AuthSCRAM, err == nil)
	}
	if err != nil {
		o.logEnd(err)
		o.sender.Post(func(h *hub.Hub) { h.Expel(o.sender.Conn(), loginEnded) }) // [MQTT-4.12.1-2]
		return loginEnded
	}
	encoded := wire.Encoder{Version: wire.V5}.Auth(nil, reason, o.mechanism, answer)
	o.sender.Post(func(h *hub.Hub) { h.Forward(o.sender.Conn(), encoded) })
	return nil
}

func (o *openLogin) step(message []byte) (_ wire.Reason, answer []byte, err error) {
	if o.exchange == nil {
		o.exchange, err = o.server.Settings().Providers.RepeatSCRAM(o.current(), o.mechanism)
		if err != nil {
			return 0, nil, err
		}
	}
	answer, grant, err := o.exchange.Step(message)
	if grant == nil {
		return wire.ContinueAuth, answer, err
	}
	o.mu.Lock()
	o.grant, o.exchange = *grant, nil
	o.mu.Unlock()
	return wire.Success, answer, o.recheck()
}

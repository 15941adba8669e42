package hub

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/conduct"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/memory"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/tenants"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// KeepAlive returns the interval that holds for a client, in seconds. Zero is none. MQTT 3
// cannot tell a client of a shorter one, so its own stands.
func KeepAlive(limits config.Limits, request *wire.Connect) uint16 {
	limit := uint16(min((limits.MaxKeepAlive+time.Second-1)/time.Second, math.MaxUint16))
	if limit != 0 && request.Version == wire.V5 && (request.KeepAlive == 0 || request.KeepAlive > limit) {
		return limit
	}
	return request.KeepAlive
}

// connector answers CONNECT.
type connector struct {
	env           *env
	accounts      *tenants.Accounts
	disk          *disk.Budget
	memory        *memory.Budget
	footprints    *footprints
	conduct       *conduct.Monitor
	drain         *drain
	output        *output
	sessions      *sessionTable
	delivery      *delivery
	flows         *outboundFlows
	admission     *admission
	subscriptions *subscriptions
	lifecycle     *lifecycle
	listeners     *listenerTable
	presence      *presenceTable
}

func (t *connector) connect(c *Conn, request *wire.Connect) {
	if c.http != nil {
		t.openHTTP(c)
		return
	}
	c.encoder = wire.Encoder{Version: request.Version, MaxSize: request.MaxPacketSize, WantsProblems: request.WantsProblems}
	connack := t.connackFor(request, c.origin.AuthData)
	c.origin.AuthData = nil
	key := sessionKey{Tenant: c.identity.Tenant, Name: c.identity.Name, ClientID: cmp.Or(request.ClientID, connack.AssignedClientID)}
	// wanted stands in for the session that the client would get.
	wanted := &session{
		ownerState: ownerState{durable: request.SessionExpiry > 0},
		key:        &key, role: c.identity.Role, rights: rights.Of(c.identity, t.env.Roles),
	}
	refusal := t.check(c, wanted, request)
	if refusal == nil && request.Will != nil {
		refusal = t.admitWill(c, wanted, request)
	}
	if refusal != nil {
		logEnd(t.env.Logger, c, &key, refusal)
		c.closed = true
		t.output.write(c, c.encoder.Refuse(t.output.buffer(c), refusal))
		return
	}
	held := t.sessions.ofHolder[holderOf(&key)]
	others := conduct.Sessions{All: int(held.sessions), Connected: int(held.connected), HasThis: t.sessions.byKey[key] != nil}
	t.conduct.NoteConnect(&key, request, others, t.env.now)

	s := t.takeOver(key, request.CleanStart)
	// After a salvage the client has to subscribe again and forget its packet IDs, but its queue stays.
	connack.SessionPresent = s != nil && !s.salvaged
	if s == nil {
		s = t.sessions.add(t.env.newSerial(), key, request.SessionExpiry > 0)
	}
	t.sessions.setRole(s, c.identity.Role, c.identity.Type)
	t.subscriptions.remount(s) // while it is still offline, so that it joins its groups once
	t.attach(c, s, request)
	t.presence.arrive(c)
	t.listeners.review(c)
	t.subscriptions.announcer.reviewSession(s)
	t.footprints.update(s)
	t.output.write(c, c.encoder.Connack(t.output.buffer(c), connack))

	t.flows.reopen(c)
	for _, member := range s.memberships {
		t.subscriptions.goOnline(member)
	}
	for _, own := range s.consumers {
		t.delivery.tellNewcomer(own, c)
	}
	t.output.resume(c)
}

func (t *connector) connackFor(request *wire.Connect, authData []byte) wire.Connack {
	limits := t.env.Limits
	connack := wire.Connack{
		ReceiveMaximum: uint16(limits.ReceiveMaximum), MaxPacketSize: uint32(limits.MaxPacketSize), AliasMaximum: MaxAliases,
		AuthMethod: request.AuthMethod, AuthData: authData,
	}
	if keepAlive := KeepAlive(limits, request); keepAlive != request.KeepAlive {
		connack.ServerKeepAlive = keepAlive
	}
	if request.ClientID == "" {
		connack.AssignedClientID = fmt.Sprintf("auto-%016x", t.env.Random()) // [MQTT-3.1.3-6]
	}
	return connack
}

// takeOver ends any other connection with the key, and returns the session that is left to resume, or nil.
func (t *connector) takeOver(key sessionKey, cleanStart bool) *session {
	if old := t.sessions.byKey[key]; old != nil && old.conn != nil {
		t.lifecycle.close(old.conn, &wire.Error{Reason: wire.SessionTakenOver, Detail: "another connection uses this client ID"}) // [MQTT-3.1.4-3]
	} else if old != nil {
		t.lifecycle.applyDeadlines(old)
	}
	if old := t.sessions.byKey[key]; old != nil && cleanStart {
		t.lifecycle.end(old) // [MQTT-3.1.2-4]
	}
	return t.sessions.byKey[key]
}

func (t *connector) attach(c *Conn, s *session, request *wire.Connect) {
	c.session = s
	c.window = min(int(request.ReceiveMaximum), maxWindow)
	c.aliasRoom = min(request.AliasMaximum, MaxAliases)
	c.receiveMaximum = t.env.Limits.ReceiveMaximum
	c.wantsFirstMarks = request.WantsFirstMarks

	s.conn = c
	s.since = t.env.nanos()
	s.heard = s.since
	s.expiry = request.SessionExpiry
	s.salvaged = false
	t.lifecycle.cancelDeadlines(s)
	t.sessions.setWill(s, request.Will) // [MQTT-3.1.3-9]
	t.sessions.count(s.key, sessionCount{connected: 1})
	t.sessions.changed(s)
}

func (t *connector) check(c *Conn, wanted *session, request *wire.Connect) *wire.Error {
	key := wanted.key
	old := t.sessions.byKey[*key]
	if refusal := t.checkTenant(key.Tenant, old, request.Will != nil); refusal != nil {
		return refusal
	}
	if refusal := t.checkMemory(key, old); refusal != nil {
		return refusal
	}
	limits := t.env.Limits
	isNew := old == nil
	isNewApplication := wanted.countsAsApplication() && (isNew || !old.countsAsApplication())
	switch {
	case t.drain.sendsAway(key):
		return t.drain.redirection()
	case request.ClientID == "" && request.Version != wire.V5 && !request.CleanStart:
		return &wire.Error{Reason: wire.ClientIDNotValid, Detail: "a persistent MQTT 3 session needs a client ID"}
	case isNew && limits.Sessions > 0 && len(t.sessions.byKey) >= limits.Sessions && key.Tenant != config.SystemTenant:
		return &wire.Error{Reason: wire.QuotaExceeded, Detail: fmt.Sprintf("the broker has %d sessions, which is limits.sessions", limits.Sessions)}
	case isNew && limits.IdentitySessions > 0 && int(t.sessions.ofHolder[holderOf(key)].sessions) >= limits.IdentitySessions:
		return &wire.Error{Reason: wire.QuotaExceeded, Detail: fmt.Sprintf("this identity has %d sessions, which is limits.identity_sessions", limits.IdentitySessions)}
	case isNew && t.disk.IsNearlyOut() && !c.identity.IsIngest() && (wanted.durable || request.Will != nil):
		return &wire.Error{Reason: wire.QuotaExceeded, Detail: t.disk.WhyFull(0)}
	case isNewApplication && limits.Applications > 0 && t.sessions.applications >= limits.Applications:
		return &wire.Error{Reason: wire.QuotaExceeded, Detail: fmt.Sprintf("the broker has %d persistent applications, which is limits.applications", limits.Applications)}
	}
	return nil
}

// admitWill refuses a will that could never be published, or else takes it out of the request and counts it as dropped.
func (t *connector) admitWill(c *Conn, wanted *session, request *wire.Connect) *wire.Error {
	will := request.Will.Message
	refusal := wanted.mountMessage(&will)
	if err := filter.CheckTopic(request.Will.Message.Topic); err != nil {
		refusal = &wire.Error{Reason: wire.TopicInvalid, Detail: "the will's topic is not valid: " + err.Error()}
	}
	if refusal == nil {
		_, refusal = t.admission.checkRights(wanted, &will)
	}
	switch {
	case refusal == nil:
		return nil
	case !goesOnWithoutWill(wanted, request):
		noteLoop(t.conduct, t.env, c, wanted, refusal)
		return refusal
	}
	request.Will = nil
	t.lifecycle.drops.fromPublisher(wanted, &will, loss{lossOf(refusal).reason, "the client has connected without this will: " + refusal.Detail})
	return nil
}

// checkTenant refuses a CONNECT that the tenant has no right to, or no room for. old may be nil.
func (t *connector) checkTenant(tenant string, old *session, hasWill bool) (refusal *wire.Error) {
	if !config.Serves(t.env.Serves, tenant) {
		return notServed(tenant)
	}
	if old == nil || old.conn == nil {
		refusal = t.accounts.CheckConnection(tenant)
	}
	if refusal == nil && old == nil {
		refusal = t.accounts.CheckSession(tenant)
	}
	if refusal == nil && (old == nil || hasWill) {
		refusal = t.accounts.CheckSessionGrowth(tenant)
	}
	return refusal
}

// checkMemory lets a client come back to its session for longer than it lets one begin a session. old may be nil.
func (t *connector) checkMemory(key *sessionKey, old *session) *wire.Error {
	need := memory.Existing
	if old == nil {
		need = memory.New
	}
	return t.memory.Check(key.Tenant, key.Name, need)
}

func notServed(tenant string) *wire.Error {
	return &wire.Error{Reason: wire.NotAuthorized, Detail: fmt.Sprintf("this broker does not serve tenant %q; connect to one of that tenant's", tenant)}
}

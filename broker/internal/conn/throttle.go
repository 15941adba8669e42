package conn

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/ratelimit"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// throttle holds one connection to its rates.
type throttle struct {
	server   *Server
	sender   *events.Sender
	identity *rights.Identity
	socket   net.Conn
	// ended cuts a wait short. The hub must take nothing from the sender once it is closed.
	ended <-chan struct{}
}

func (c *client) throttle() throttle {
	return throttle{server: c.server, sender: c.sender, identity: &c.identity, socket: c.socket, ended: c.server.stopped.Done()}
}

func (c *client) hasLimits() bool {
	settings := c.server.Settings()
	if settings != c.unlimitedUnder && c.throttle().limits(settings) == nil {
		c.unlimitedUnder = settings
	}
	return settings != c.unlimitedUnder
}

// limits returns the rates that apply to the client, the narrowest first: only what has passed its
// own limits competes with other tenants for the broker's.
func (t throttle) limits(s *Settings) []ratelimit.Limit {
	var none config.Rate
	id := *t.identity
	general, ofRole := s.Limits.Rate, s.Roles[id.Role].Rate
	own := config.Rate{Messages: cmp.Or(ofRole.Messages, general.Client.Messages), Bytes: cmp.Or(ofRole.Bytes, general.Client.Bytes)}
	shared := config.QuotaOf(id.Tenant, s.Tenants, &s.Limits).Rate
	if id.Tenant == config.SystemTenant || own == none && shared == none && general.Broker == none {
		return nil
	}
	if id.Name == "" {
		id.Name = t.socket.RemoteAddr().String() // anonymous clients have nothing else
	}
	return slices.DeleteFunc([]ratelimit.Limit{
		{Scope: ratelimit.Client, Tenant: id.Tenant, Name: id.Name, Rate: own},
		{Scope: ratelimit.Tenant, Tenant: id.Tenant, Rate: shared},
		{Scope: ratelimit.Broker, Rate: general.Broker},
	}, func(l ratelimit.Limit) bool { return l.Rate == none })
}

// post posts a batch as fast as the client's limits allow. Its socket is not read meanwhile,
// which slows the sender. Publishes that would wait longer than limits.rate.patience are refused.
func (t throttle) post(batch *events.Batch) {
	settings := t.server.Settings()
	limits := t.limits(settings)
	if limits == nil {
		t.sender.PostPackets(batch)
		return
	}
	defer batch.Recycle()
	passed, exceeded := t.pass(limits, batch.Packets, time.Now().Add(settings.Limits.Rate.Patience))
	if exceeded != nil {
		rest := events.NewBatch(batch.Packets[passed:])
		rest.OverRate = describeLimit(exceeded)
		t.sender.PostPackets(rest)
	}
}

// pass posts packets as each of the limits in turn allows, and counts them. If one would have to wait
// beyond latest, pass stops there and returns the limit that held it back.
func (t throttle) pass(limits []ratelimit.Limit, packets []wire.Packet, latest time.Time) (passed int, exceeded *ratelimit.Limit) {
	if len(limits) == 0 {
		t.sender.PostPackets(events.NewBatch(packets))
		return len(packets), nil
	}
	for passed < len(packets) && exceeded == nil {
		n, at := t.server.meters.Reserve(limits[0], packets[passed:], time.Now(), latest)
		if n == 0 {
			t.holdBack(limits[0].Scope, latest) // refusing at once would let a flood run at full speed
			return passed, &limits[0]
		}
		t.holdBack(limits[0].Scope, at)
		n, exceeded = t.pass(limits[1:], packets[passed:passed+n], latest)
		passed += n
	}
	return passed, exceeded
}

func (t throttle) holdBack(scope ratelimit.Scope, until time.Time) {
	if wait := time.Until(until); wait > 0 {
		t.server.Metrics.CountThrottled(scope, wait)
		select {
		case <-time.After(wait):
		case <-t.ended:
		}
	}
}

func describeLimit(limit *ratelimit.Limit) string {
	key := map[ratelimit.Scope]string{
		ratelimit.Client: "limits.rate.client or the role's rate", ratelimit.Tenant: "the tenant's quota.rate", ratelimit.Broker: "limits.rate.broker",
	}[limit.Scope]
	return fmt.Sprintf("over %s (messages: %d, bytes: %d a second; 0 is no limit); send more slowly", key, limit.Rate.Messages, limit.Rate.Bytes)
}

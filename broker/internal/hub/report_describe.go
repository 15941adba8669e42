package hub

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// This file turns the hub's own types into model's. What it returns shares no memory with the hub.

func (c *channelLog) status() model.ChannelStatus {
	return model.ChannelStatus{
		Name: c.Channel.Name, Type: c.Channel.Type, Log: identityText(c.Identity),
		Floor: c.Floor, End: c.End, Bytes: c.Bytes(), Retired: c.retired,
	}
}

func (r *route) status(e *env) model.RouteStatus {
	position := r.cursor.Position()
	status := model.RouteStatus{
		Name: r.name(), Channel: r.channel.Channel.Name, Position: position, Backlog: r.channel.End - position,
		Members: []string{}, Discards: r.seeks.describeDiscards(),
	}
	if current := r.current(); current != nil {
		status.Filter = current.Filter
	}
	if status.Backlog > 0 {
		if oldest, err := r.channel.Nearest(position); e.check(err) {
			status.LagSeconds = max(e.now.Sub(time.Unix(0, oldest.Arrived)).Seconds(), 0)
		}
	}
	for _, member := range r.group.online {
		status.Members = append(status.Members, member.session.key.ClientID)
		if w := member.session.conn.worker; w != nil && w.isSlow() {
			status.Slow = append(status.Slow, member.session.key.ClientID)
		}
	}
	slices.Sort(status.Members)
	slices.Sort(status.Slow)
	return status
}

func (r *route) describeCursor() model.RouteCursor {
	described := model.RouteCursor{Name: r.name(), Unread: r.cursor.Unread(), Discards: r.seeks.describeDiscards()}
	for _, f := range r.filters {
		described.Filters = append(described.Filters, model.RouteFilter{Filter: f.Filter, Range: model.Range{From: f.From, Until: min(f.Until, r.channel.End)}})
	}
	for _, span := range r.state().Open {
		described.Open = append(described.Open, model.Range{From: span.First, Until: span.First + span.Count})
	}
	return described
}

func (h *seekHistory) describeDiscards() (discards []model.Discard) {
	for _, d := range h.discards {
		discards = append(discards, model.Discard{From: d.From, To: d.To, At: time.Unix(0, d.At).UTC(), By: d.By})
	}
	return discards
}

func (s *session) describe() model.Session {
	described := model.Session{
		Tenant: s.key.Tenant, Name: s.key.Name, Role: s.role, ClientID: s.key.ClientID, Type: string(s.rights.Type),
		Persistent: s.expiry > 0, Connected: s.conn != nil, Since: time.Unix(0, s.since).UTC(), ExpirySeconds: s.expiry,
		InFlight: s.flows.Len(), Subscriptions: []model.Subscription{},
	}
	if s.conn != nil {
		described.Address = s.conn.origin.Address
		described.Protocol = s.conn.protocolName()
	}
	if queue := s.queue(); queue != nil {
		described.Queued = queue.cursor.Log.End - queue.cursor.Position()
	}
	for _, sub := range s.subscriptions {
		described.Subscriptions = append(described.Subscriptions, model.Subscription{Filter: sub.Filter, QoS: sub.QoS})
	}
	if s.isFleetingApplication() {
		described.Warning = "this application's session is not persistent, so it misses what is published while it is away; connect with a session expiry"
	}
	return described
}

func (c *Conn) protocolName() string {
	if c.http != nil {
		return "HTTP"
	}
	return c.encoder.Version.Name()
}

func (s *session) isFleetingApplication() bool {
	isHTTP := s.conn != nil && s.conn.http != nil // it cannot subscribe, and so misses nothing
	return s.rights.Type == config.ClientApplication && s.expiry == 0 && !isHTTP
}

func (s *session) isListed() bool { return !isCanary(s.key) || len(s.subscriptions) > 0 }

// listed describes a consumer of a channel.
func (c *consumer) listed() model.Consumer {
	who, position := c.owner.client(), c.cursor.Position()
	described := model.Consumer{
		Kind: c.kindName, Tenant: who.Tenant, Name: who.ClientID, ClientName: who.Name, Connected: c.owner.isConnected(),
		Position: position, Lag: c.channel.End - position, Passed: c.cursor.Passed(),
	}
	if g, isGroup := c.owner.(*group); isGroup && g.key.isShared() {
		described.Filter = g.key.filter
	}
	return described
}

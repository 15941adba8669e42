package hub

import (
	"fmt"
	"maps"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// BacklogError refuses the removal of a route that has records to store.
type BacklogError struct {
	route, channel string
	offset         uint64
	// IsBeingStored says that an ingest is at work on them, so that another try may succeed.
	IsBeingStored bool
}

func (e *BacklogError) Error() string {
	return fmt.Sprintf("route %[1]s has left the configuration, but ingest has not stored its records from offset %[3]d on; "+
		`let ingest finish and reload again, or give them up with "holdfast seek %[2]s --route %[1]s --to end --discard" and reload again`,
		e.route, e.channel, e.offset)
}

// Reconfigure applies new channels, routes and commands while clients are connected. It leaves what a start with
// them would, except that a renamed route keeps its backlog. After an error nothing has changed.
func (h *Hub) Reconfigure(channels map[string]config.Channel, routes map[string]config.Route, commands config.Commands) error {
	r := reconfiguration{
		env: h.env, sessions: h.sessions, consumers: h.consumers, index: h.index, channels: h.channels,
		acks: h.acks, subscriptions: h.subscriptions,
		nextChannels: WithBuiltInChannels(channels, commands), nextRoutes: withBuiltInRoutes(routes, commands),
	}
	if err := r.check(); err != nil {
		return err
	}
	if err := r.apply(); err != nil {
		return err
	}
	before := h.env.Commands
	h.env.Commands = commands
	h.followCommands(before)
	// A connection's end may publish its will, so it waits until everything is in place.
	for _, e := range r.endings {
		h.env.close(e.conn, e.cause)
	}
	return nil
}

// reconfiguration is one change of the channels and routes.
type reconfiguration struct {
	env           *env
	sessions      *sessionTable
	consumers     *consumerTable
	index         *subscriptionIndex
	channels      *channelTable
	acks          *ackQueue
	subscriptions *subscriptions

	nextChannels map[string]config.Channel
	nextRoutes   map[string]config.Route
	// leaving are the routes that the new configuration lacks, and heirs the new names of those that are renamed.
	leaving []*group
	heirs   map[*group]string
	endings []ending
}

// ending is a connection that has lost a subscription.
type ending struct {
	conn  *Conn
	cause *wire.Error
}

func (r *reconfiguration) check() error {
	for _, name := range slices.Sorted(maps.Keys(r.env.Channels)) {
		if change := r.changeForRestart(name); change != "" {
			return fmt.Errorf("%s the channel %s needs a restart; restart the brokers one at a time, or take it back and reload", change, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.nextRoutes)) {
		if wanted := r.nextRoutes[name].Filter; !r.hasChannelFor(wanted) {
			return uncoveredRoute(name, wanted)
		}
	}
	r.heirs = map[*group]string{}
	for _, name := range slices.Sorted(maps.Keys(r.env.Routes)) {
		if _, stays := r.nextRoutes[name]; stays {
			continue
		}
		g := r.index.groups[routeKey(name)]
		r.leaving = append(r.leaving, g)
		if heir := r.heirOf(name); heir != "" {
			r.heirs[g] = heir
		} else if err := r.checkStored(g); err != nil {
			return err
		}
	}
	return nil
}

// changeForRestart names a change of a channel that takes topics away from it, or is empty.
func (r *reconfiguration) changeForRestart(name string) string {
	old := r.env.Channels[name]
	switch next, stays := r.nextChannels[name]; {
	case config.IsBuiltInRoute(name):
		return ""
	case !stays:
		return "removing or renaming"
	case next.Type != old.Type:
		return "changing the type of"
	case next.Filter != old.Filter:
		return "changing the filter of"
	default:
		return ""
	}
}

func (r *reconfiguration) hasChannelFor(wanted string) bool {
	for _, c := range r.nextChannels {
		if c.Type == config.ChannelAppend && filter.Covers(c.Filter, wanted) {
			return true
		}
	}
	return false
}

// heirOf returns the new route that has all the topics of one that leaves, or is empty. Under steady
// traffic a route always has records on their way, so it could not be renamed if it had to be empty.
func (r *reconfiguration) heirOf(leaving string) string {
	for _, name := range slices.Sorted(maps.Keys(r.nextRoutes)) {
		_, isOld := r.env.Routes[name]
		isTaken := slices.Contains(slices.Collect(maps.Values(r.heirs)), name)
		isBuiltIn := config.IsBuiltInRoute(name) || config.IsBuiltInRoute(leaving) // its records are no messages
		if !isOld && !isTaken && !isBuiltIn && filter.Covers(r.nextRoutes[name].Filter, r.env.Routes[leaving].Filter) {
			return name
		}
	}
	return ""
}

// checkStored moves a route only over records that are not its own, as its next turn would.
func (r *reconfiguration) checkStored(g *group) error {
	for _, c := range g.consumers {
		route := c.asRoute()
		if hasBacklog := route.skipOthers(r.consumers); hasBacklog && !c.channel.holdsPresence() {
			return &BacklogError{
				route: g.key.name, channel: c.channel.Channel.Name, offset: c.cursor.Position(),
				IsBeingStored: g.isConnected(),
			}
		}
	}
	return nil
}

func (r *reconfiguration) apply() error {
	r.acks.sendStored() // while the routes that they wait for are still there
	for _, g := range r.leaving {
		r.dismissMembers(g)
		if heir, isRenamed := r.heirs[g]; isRenamed {
			r.env.Logger.Info("a new route has taken over the position of one that has left", "route", heir, "from", g.key.name)
			r.channels.renameRoute(g, heir)
		} else {
			r.index.removeGroup(g)
		}
	}
	r.env.Channels, r.env.Routes = r.nextChannels, r.nextRoutes
	changed := r.channels.reconfigure()
	if err := r.channels.configureRoutes(); err != nil {
		r.env.check(err) // the checks have ruled this out, and half a change must not be saved
		return err
	}
	if len(changed) > 0 {
		r.refileSessions(changed)
	}
	return nil
}

// dismissMembers takes a route away from its workers. Each finds out that the route has gone when it
// connects again, and the end of its connection hands back the records that it has not stored.
func (r *reconfiguration) dismissMembers(g *group) {
	for _, member := range slices.Clone(g.members) {
		r.subscriptions.remove(member)
		r.sessions.footprints.update(member.session)
		r.endLater(member.session, "the route "+g.key.name+" has left the configuration")
	}
}

// refileSessions brings every session in line with the channels whose topics have changed.
func (r *reconfiguration) refileSessions(changed []*channelLog) {
	for _, s := range r.sessions.byKey {
		if s.conn != nil {
			s.conn.lastTopic = ""
		}
		for _, sub := range slices.Clone(s.subscriptions) {
			r.refile(sub, changed)
		}
		r.sessions.footprints.update(s)
	}
}

// refile makes a subscription a worker of the new queue that covers it, or else gives it a place at
// the end of each new append channel that it overlaps.
func (r *reconfiguration) refile(sub *subscription, changed []*channelLog) {
	s := sub.session
	if sub.group != nil && !sub.group.key.isShared() {
		return
	}
	if key, _ := r.subscriptions.groupKeyOf(s, sub.Filter); !key.isShared() {
		r.makeWorker(sub, key.name)
		return
	}
	for _, in := range changed {
		switch {
		case !in.serves(s.key, sub.topicFilter()):
		case sub.group != nil:
			r.consumers.placeIn(in, sub.group, false)
		default:
			// In a channel that had been retired, the session may have its place already.
			place := r.consumers.placeIn(in, s, false).asClient()
			place.subscriptions = append(without(place.subscriptions, sub), sub)
		}
	}
}

func (r *reconfiguration) makeWorker(sub *subscription, queue string) {
	r.subscriptions.remove(sub)
	if sub.QoS == 0 {
		r.endLater(sub.session, fmt.Sprintf("%.200q now lies in the queue %s; subscribe again, at QoS 1 or 2", sub.Filter, queue))
		return
	}
	worker := &subscription{SubscriptionState: sub.SubscriptionState, session: sub.session}
	r.subscriptions.add(worker, false)
	worker.save(r.env.batch)
}

// endLater ends a session's connection, if it has one. MQTT has no other way to tell it that a subscription is gone.
func (r *reconfiguration) endLater(s *session, why string) {
	if s.conn != nil {
		r.endings = append(r.endings, ending{s.conn, &wire.Error{Reason: wire.ImplementationError, Detail: why}})
	}
}

package hub

import (
	"strings"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/tenants"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// holder is an identity, whatever its client IDs.
type holder struct{ tenant, name string }

func holderOf(key *sessionKey) holder { return holder{key.Tenant, key.Name} }

// sessionCount counts sessions, and those of them that are connected.
type sessionCount struct{ sessions, connected int32 }

func (c sessionCount) plus(other sessionCount) sessionCount {
	return sessionCount{c.sessions + other.sessions, c.connected + other.connected}
}

// sessionTable has every session, and the counts that limits are compared with. It saves the
// packet IDs that are changed through it. Whoever changes anything else that the journal keeps calls changed.
type sessionTable struct {
	env        *env
	accounts   *tenants.Accounts
	footprints *footprints

	byKey    map[sessionKey]*session
	ofHolder map[holder]sessionCount
	total    sessionCount
	// canaries is the part of total that the status leaves out.
	canaries sessionCount
	// own is the part of total that belongs to Holdfast itself, canaries included.
	own          sessionCount
	applications int
	unsaved      []*session
}

func isCanary(key *sessionKey) bool {
	return key.Tenant == config.SystemTenant && strings.HasPrefix(key.ClientID, mqtt.CanaryClientPrefix)
}

func (t *sessionTable) add(serial uint64, key sessionKey, durable bool) *session {
	s := &session{ownerState: ownerState{serial: serial, durable: durable}, key: &key}
	t.byKey[key] = s
	t.count(s.key, sessionCount{sessions: 1})
	return s
}

// remove forgets a session that has ended, and has the next save erase what is left of it.
func (t *sessionTable) remove(s *session) {
	if s.countsAsApplication() {
		t.applications--
	}
	delete(t.byKey, *s.key)
	t.count(s.key, sessionCount{sessions: -1})
	for held := range s.held.All() {
		t.pageChanged(s, &s.unsaved.heldPages, held.ID)
	}
	for flow := range s.flows.All() {
		t.pageChanged(s, &s.unsaved.flowPages, flow.ID)
	}
	s.held = journal.IDs[journal.Held]{}
	s.flows = journal.IDs[journal.Flow]{}
	t.changed(s)
}

// count adds to the sessions and connections of the broker, and of the key's tenant and holder.
func (t *sessionTable) count(key *sessionKey, change sessionCount) {
	t.total = t.total.plus(change)
	if isCanary(key) {
		t.canaries = t.canaries.plus(change)
	}
	if key.Tenant == config.SystemTenant {
		t.own = t.own.plus(change)
	}
	t.accounts.CountSessions(key.Tenant, int(change.sessions), int(change.connected))
	t.accounts.Charge(key.Tenant, int64(change.sessions)*int64(len(key.ClientID)))
	if held := t.ofHolder[holderOf(key)].plus(change); held.sessions > 0 {
		t.ofHolder[holderOf(key)] = held
	} else {
		delete(t.ofHolder, holderOf(key))
	}
}

func (t *sessionTable) setRole(s *session, role string, ownType config.ClientType) {
	if s.countsAsApplication() {
		t.applications--
	}
	s.role, s.ownType = role, ownType
	s.rights = rights.Of(s.identity(), t.env.Roles)
	if s.countsAsApplication() {
		t.applications++
	}
}

func (t *sessionTable) setWill(s *session, will *wire.Will) {
	t.accounts.Charge(s.key.Tenant, willSize(will)-willSize(s.will))
	s.will = will
}

func willSize(will *wire.Will) int64 {
	if will == nil {
		return 0
	}
	return int64(len(will.Message.Topic) + len(will.Message.Properties) + len(will.Message.Payload))
}

// advanceFlow records a flow's new step, which puts it last in the order of resending.
func (t *sessionTable) advanceFlow(s *session, flow journal.Flow) {
	s.sequence++
	flow.Sequence = s.sequence
	t.setFlow(s, flow)
}

func (t *sessionTable) setFlow(s *session, flow journal.Flow) {
	s.flows.Set(flow.ID, flow)
	t.pageChanged(s, &s.unsaved.flowPages, flow.ID)
}

func (t *sessionTable) endFlow(s *session, id uint16) {
	s.flows.Delete(id)
	t.pageChanged(s, &s.unsaved.flowPages, id)
}

// holdID remembers the packet ID of a QoS 2 publish until its PUBREL.
func (t *sessionTable) holdID(s *session, held journal.Held) {
	s.held.Set(held.ID, held)
	t.pageChanged(s, &s.unsaved.heldPages, held.ID)
}

func (t *sessionTable) forgetID(s *session, id uint16) (wasHeld bool) {
	if !s.held.Delete(id) {
		return false
	}
	t.pageChanged(s, &s.unsaved.heldPages, id)
	return true
}

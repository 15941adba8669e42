package hub

import (
	"cmp"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/memory"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// sessionKey has the identity in it, so that no one can take over another's session.
type sessionKey = journal.Publisher

type session struct {
	ownerState
	key  *sessionKey
	role string
	// ownType is the client type that the credentials set, if they did.
	ownType config.ClientType
	rights  rights.Set
	conn    *Conn
	since   int64 // when it connected or disconnected
	heard   int64 // when its client last sent a packet
	expiry  uint32
	will    *wire.Will
	ended   bool
	// salvaged is as in journal.SessionState.
	salvaged bool

	subscriptions []*subscription // by filter; a map would cost each one 40 bytes more
	filterBytes   int
	memberships   []*subscription // those with a group
	scans         []*subscription // those with retained messages still to come
	turn          int             // which consumer gets free room first
	match         match           // scratch, while a message is being broadcast

	held     journal.IDs[journal.Held]
	flows    journal.IDs[journal.Flow]
	lastID   uint16
	sequence uint64

	// charged is what holder has been charged for the session.
	holder  *memory.Holder
	charged memory.Usage

	deadline   int64
	timerIndex int // from 1; zero is not scheduled
	unsaved    unsavedSession
}

func (s *session) identity() rights.Identity {
	return rights.Identity{Tenant: s.key.Tenant, Name: s.key.Name, Role: s.role, Type: s.ownType}
}

func (s *session) client() journal.Publisher { return *s.key }

func (s *session) isConnected() bool { return s.conn != nil }

func (s *session) connections() []*Conn {
	if s.conn == nil {
		return nil
	}
	return []*Conn{s.conn}
}

// publisher is whom the session's records and drops name.
func (s *session) publisher() *journal.Publisher {
	if s.conn != nil && s.conn.http != nil {
		return s.conn.http.standIn.key
	}
	return s.key
}

func (s *session) ledgerEntry() ledger.Entry {
	e := ledger.Entry{Key: ledger.Key{Tenant: s.key.Tenant, Name: s.key.Name, ClientID: s.publisher().ClientID}, ClientType: string(s.rights.Type)}
	if s.conn != nil {
		e.UserName, e.CertificateName = s.conn.origin.UserName, s.conn.origin.CertificateName
	}
	return e
}

// keepsBacklog reports whether the session is a persistent APPLICATION's.
func (s *session) keepsBacklog() bool {
	return s.durable && s.rights.Type == config.ClientApplication
}

func (s *session) newKind(c *consumer) kind { return &clientReader{consumer: c, session: s} }

// owns reports whether the consumer is the session's own. Any other that delivers to it is a group's.
func (s *session) owns(c *consumer) bool { return c.owner == s }

// countsAsApplication reports whether the session counts against limits.applications.
func (s *session) countsAsApplication() bool { return s.keepsBacklog() && !s.identity().IsIngest() }

// freeID returns an unused packet ID up to last, for a session that is connected. The window leaves at least half of them free.
func (s *session) freeID(last uint16) uint16 {
	for {
		s.lastID = s.lastID%last + 1
		if _, used := s.flows.Get(s.lastID); !used && s.conn.commandFlowWith(s.lastID) < 0 {
			return s.lastID
		}
	}
}

func (s *session) flowsInOrder() []journal.Flow {
	return slices.SortedFunc(s.flows.All(), func(a, b journal.Flow) int { return cmp.Compare(a.Sequence, b.Sequence) })
}

// findSubscription returns where a filter is, or belongs, among the session's subscriptions.
func (s *session) findSubscription(text string) (i int, found bool) {
	return slices.BinarySearchFunc(s.subscriptions, text, func(sub *subscription, text string) int { return strings.Compare(sub.Filter, text) })
}

func (s *session) subscriptionTo(text string) *subscription {
	if i, found := s.findSubscription(text); found {
		return s.subscriptions[i]
	}
	return nil
}

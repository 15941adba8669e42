package conduct

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

const (
	// A loop has ended once its client has stayed connected for settledAfter, or away for longer than clients back off.
	settledAfter = 10 * time.Second
	goneAfter    = 3 * time.Minute
	// maxLoops bounds the clients that are remembered. One tenant may have a tenth of them.
	maxLoops = 5000
	// namedLoops bounds those that a status names.
	namedLoops = 10
)

// loops are the clients whose connections have lately ended for a refusal that will come again.
type loops struct {
	byClient map[journal.Publisher]*model.StuckClient
	ofTenant map[string]int
}

// loopKey leaves out the client ID, which some firmware changes at each CONNECT, unless there is no name.
func loopKey(tenant, name, clientID string) journal.Publisher {
	if name != "" {
		return journal.Publisher{Tenant: tenant, Name: name}
	}
	return journal.Publisher{ClientID: clipClientID(clientID)}
}

func clipClientID(id string) string { return fmt.Sprintf("%.*s", longestClientID, id) }

// NoteLoop counts one such end of a connection.
func (m *Monitor) NoteLoop(latest model.StuckClient) {
	l := &m.loops
	key := loopKey(latest.Tenant, latest.Name, latest.ClientID)
	latest.ClientID, latest.Times = clipClientID(latest.ClientID), 1
	switch known := l.byClient[key]; {
	case known != nil:
		latest.Times += known.Times
	case len(l.byClient) >= maxLoops || l.ofTenant[key.Tenant] >= maxLoops/10:
		return
	default:
		l.ofTenant[key.Tenant]++
	}
	l.byClient[key] = &latest
}

// ForgetLoop says that a client has got past its refusal.
func (m *Monitor) ForgetLoop(client *journal.Publisher) {
	m.loops.forget(loopKey(client.Tenant, client.Name, client.ClientID))
}

func (l *loops) forget(key journal.Publisher) {
	if l.byClient[key] == nil {
		return
	}
	delete(l.byClient, key)
	l.ofTenant[key.Tenant]--
	if l.ofTenant[key.Tenant] == 0 {
		delete(l.ofTenant, key.Tenant)
	}
}

// EndLoops forgets those that are over. presence says whether a client is connected, and since when, in Unix nanoseconds.
func (m *Monitor) EndLoops(now time.Time, presence func(journal.Publisher) (since int64, connected bool)) {
	for key, stuck := range m.loops.byClient {
		since, connected := presence(journal.Publisher{Tenant: stuck.Tenant, Name: stuck.Name, ClientID: stuck.ClientID})
		if connected && now.Sub(time.Unix(0, since)) >= settledAfter || now.Sub(stuck.Last) >= goneAfter {
			m.loops.forget(key)
		}
	}
}

// Stuck returns the clients that have come back only to be refused again, the most frequent first, and how many it leaves out.
func (m *Monitor) Stuck() (named []model.StuckClient, more int) {
	for _, stuck := range m.loops.byClient {
		if stuck.Times > 1 {
			named = append(named, *stuck)
		}
	}
	slices.SortFunc(named, func(a, b model.StuckClient) int {
		return cmp.Or(cmp.Compare(b.Times, a.Times), cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ClientID, b.ClientID))
	})
	more = max(len(named)-namedLoops, 0)
	return named[:len(named)-more], more
}

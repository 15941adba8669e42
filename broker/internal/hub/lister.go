package hub

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/walks"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// Lister cuts pages from a hub's lists. It only copies their rows in the hub's goroutine, and searches and
// sorts in its caller's, so that a page holds no message up for long. The zero Lister is ready, and safe for concurrent use.
type Lister struct {
	// mutex is held for a whole page, so that there is one copy at a time.
	mutex sync.Mutex
	walks walks.Memory
}

// InLoop runs a function in the hub's goroutine, and waits for it.
type InLoop func(func(*Hub)) error

// sessionRow is what a list needs of a session outside the loop. A key never changes.
type sessionRow struct {
	session    *session
	key        *sessionKey
	since      int64
	clientType config.ClientType
	isFleeting bool
}

func (t *sessionTable) rows(onlyListeners bool) []sessionRow {
	var rows []sessionRow
	if !onlyListeners {
		rows = make([]sessionRow, 0, len(t.byKey))
	}
	for _, s := range t.byKey {
		if s.isListed() && (!onlyListeners || s.isPersistentListener()) {
			rows = append(rows, sessionRow{s, s.key, s.since, s.rights.Type, s.isFleetingApplication()})
		}
	}
	return rows
}

// Sessions returns a page of sessions, those that connected or left last first.
func (l *Lister) Sessions(inLoop InLoop, query model.SessionPageQuery) (model.SessionPage, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var rows []sessionRow
	var now time.Time
	if err := inLoop(func(h *Hub) { rows, now = h.sessions.rows(query.Listeners), h.env.now }); err != nil {
		return model.SessionPage{}, err
	}
	page, found := l.cutSessions(rows, query, now)
	described := make([]model.PlacedSession, len(found))
	err := inLoop(func(h *Hub) {
		for i, row := range found {
			// One that has just ended stays on the page, since a short page would be taken for the last.
			described[i] = model.PlacedSession{Session: cmp.Or(h.sessions.byKey[*row.key], row.session).describe(), Place: row.place}
		}
	})
	if err != nil {
		return model.SessionPage{}, err
	}
	page.Sessions = described
	return page, nil
}

// cutSessions returns the figures of all pages, and the rows of this one.
func (l *Lister) cutSessions(rows []sessionRow, query model.SessionPageQuery, now time.Time) (model.SessionPage, []placedSession) {
	key := walks.Key{ID: query.Walk.ID, Filter: model.Digest(fmt.Sprintf("%#v", query.SessionFilter))}
	var recalled, noted walks.Ranks
	if query.Walk.Resumes {
		recalled = l.walks.Recall(key, now)
	} else if query.Walk.ID != 0 {
		noted = walks.Ranks{}
	}
	page := model.SessionPage{Forgotten: query.Walk.Resumes && recalled == nil}
	latest := latestSessions{limit: query.Limit}
	selectSessions(rows, query, func(row sessionRow, digest uint64, isWarned bool) {
		place := model.SessionPlace{Since: row.since, Digest: digest}
		if recalled != nil {
			since, wasThere := recalled[digest]
			if !wasThere {
				return
			}
			place.Since = since
		}
		if noted != nil {
			noted[digest] = row.since
		}
		page.Matched++
		if isWarned {
			page.Warned++
		}
		if query.From == nil || place.Compare(*query.From) <= 0 {
			latest.add(placedSession{row, place})
		}
	})
	if noted != nil {
		l.walks.Remember(key, noted, now)
	}
	latest.trim()
	return page, latest.sessions
}

func selectSessions(rows []sessionRow, query model.SessionPageQuery, visit func(row sessionRow, digest uint64, isWarned bool)) {
	selects, alsoWarned := query.Selector(), slices.Sorted(slices.Values(query.AlsoWarned))
	for _, row := range rows {
		if !selects(row.key.Tenant, row.key.Name, row.key.ClientID, string(row.clientType)) {
			continue
		}
		digest := model.Digest(row.key.Tenant, row.key.Name, row.key.ClientID)
		_, isAlsoWarned := slices.BinarySearch(alsoWarned, digest)
		if isWarned := isAlsoWarned || row.isFleeting; isWarned || !query.Warned {
			visit(row, digest, isWarned)
		}
	}
}

func (s *session) isPersistentListener() bool {
	return s.expiry > 0 && s.rights.Type == config.ClientApplication && s.key.Tenant != config.SystemTenant && len(s.subscriptions) > 0
}

type placedSession struct {
	sessionRow
	place model.SessionPlace
}

// latestSessions keeps those with the greatest places, without sorting them all. A limit of zero keeps all.
type latestSessions struct {
	limit    int
	sessions []placedSession
	// isFull says that the first limit of the sessions are sorted.
	isFull bool
}

func (l *latestSessions) add(s placedSession) {
	if l.isFull && s.place.Compare(l.sessions[l.limit-1].place) < 0 {
		return
	}
	l.sessions = append(l.sessions, s)
	if l.limit > 0 && len(l.sessions)/2 >= l.limit {
		l.trim()
	}
}

func (l *latestSessions) trim() {
	slices.SortFunc(l.sessions, func(a, b placedSession) int { return b.place.Compare(a.place) })
	if l.limit > 0 && len(l.sessions) >= l.limit {
		l.sessions, l.isFull = l.sessions[:l.limit], true
	}
}

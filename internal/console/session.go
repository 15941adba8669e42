package console

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const (
	sessionLife = 12 * time.Hour
	maxSessions = 4096
	// maxUserSessions keeps one user from pushing out the others.
	maxUserSessions = 64
)

// user is who has logged in.
type user struct {
	name, role string
	// tenant is the only one that the user may see. It is empty for an operator, who sees all.
	tenant string
	// changedAt tells the credential that was checked from a later one. It is zero for a link.
	changedAt time.Time
}

var linkUser = user{name: "(link)", role: config.RoleAdmin}

func userOf(credential access.Credential) user {
	who := user{name: credential.UserName, role: credential.Role, changedAt: credential.ChangedAt}
	if credential.Tenant != config.SystemTenant {
		who.tenant = credential.Tenant
	}
	return who
}

func (u user) hasCredential() bool { return !u.changedAt.IsZero() }

type session struct {
	user
	expires time.Time
}

// sessions finds a session by the secret that its holder presents, and keeps only digests of those.
type sessions struct {
	pepper []byte

	mutex sync.Mutex
	open  map[string]session
}

func newSessions() *sessions {
	return &sessions{pepper: []byte(rand.Text()), open: map[string]session{}}
}

func (s *sessions) digest(secret string) string {
	mac := hmac.New(sha256.New, s.pepper)
	mac.Write([]byte(secret))
	return string(mac.Sum(nil))
}

func (s *sessions) start(secret string, who user, now time.Time) session {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.makeRoom(maxUserSessions, func(other session) bool { return other.name == who.name })
	s.makeRoom(maxSessions, func(session) bool { return true })
	started := session{who, now.Add(sessionLife)}
	s.open[s.digest(secret)] = started
	return started
}

// makeRoom ends the oldest of some sessions, if there are limit of them.
func (s *sessions) makeRoom(limit int, counts func(session) bool) {
	var oldest string
	for digest, other := range s.open {
		if counts(other) {
			limit--
			if oldest == "" || other.expires.Before(s.open[oldest].expires) {
				oldest = digest
			}
		}
	}
	if limit <= 0 {
		delete(s.open, oldest)
	}
}

func (s *sessions) find(secret string, now time.Time) (session, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	found := s.open[s.digest(secret)]
	return found, now.Before(found.expires)
}

func (s *sessions) end(secret string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.open, s.digest(secret))
}

// haveUsers reports whether any session rests on a credential. It forgets those that have expired.
func (s *sessions) haveUsers(now time.Time) (found bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	maps.DeleteFunc(s.open, func(_ string, other session) bool { return !now.Before(other.expires) })
	for _, other := range s.open {
		found = found || other.hasCredential()
	}
	return found
}

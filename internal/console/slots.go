package console

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// These bound the costly requests of each kind that run at once for one user, or for one tenant's users.
const maxSearches, maxExports, maxFollows = 3, 2, 2

const (
	// usersAtOnce is how many users can have all their slots at once.
	usersAtOnce = 3
	// slotPatience is how long a search waits for its turn.
	slotPatience, slotPause = 10 * time.Second, 20 * time.Millisecond
)

// slots counts the requests of one kind that run. Tenants and operators have their own, so neither can crowd out the other.
type slots struct {
	each int

	mutex sync.Mutex
	// taken has the count of each holder, and that of all of its kind under the empty name.
	taken map[holder]int
}

type holder struct {
	isTenant bool
	name     string
}

func newSlots(each int) *slots { return &slots{each: each, taken: map[holder]int{}} }

func (s *slots) take(who user) (release func(), _ error) {
	one := holder{false, who.name}
	if who.tenant != "" {
		one = holder{true, who.tenant}
	}
	all := holder{isTenant: one.isTenant}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.taken[one] >= s.each || s.taken[all] >= s.each*usersAtOnce {
		return nil, refuse(http.StatusTooManyRequests, "too many requests of this kind are running; try again when one has ended")
	}
	s.taken[one]++
	s.taken[all]++
	return func() {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.taken[one]--
		s.taken[all]--
		if s.taken[one] == 0 {
			delete(s.taken, one)
		}
	}, nil
}

func (s *slots) await(ctx context.Context, who user) (release func(), _ error) {
	ctx, cancel := context.WithTimeout(ctx, slotPatience)
	defer cancel()
	for {
		release, err := s.take(who)
		if err == nil || !store.Sleep(ctx, slotPause) {
			return release, err
		}
	}
}

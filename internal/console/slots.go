package console

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// bound is how many costly requests of one kind may run at once.
type bound struct {
	// each is for one operator, or for one tenant's users. all is for all operators, and again for all tenants.
	each, all int
}

var searchBound, exportBound, followBound = bound{4, 12}, bound{2, 8}, bound{4, 32}

const (
	// slotPatience is how long a search waits for its turn.
	slotPatience, slotPause = 10 * time.Second, 20 * time.Millisecond
)

// slots counts the requests of one kind that run. Tenants and operators have their own, so neither can crowd out the other.
type slots struct {
	bound

	mutex sync.Mutex
	// taken has the count of each holder, and that of all of its kind under the empty name.
	taken map[holder]int
}

type holder struct {
	isTenant bool
	name     string
}

func newSlots(b bound) *slots { return &slots{bound: b, taken: map[holder]int{}} }

func (s *slots) take(who user) (release func(), _ error) {
	one := holder{false, who.name}
	if who.tenant != "" {
		one = holder{true, who.tenant}
	}
	all := holder{isTenant: one.isTenant}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.taken[one] >= s.each || s.taken[all] >= s.all {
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

package walks

import (
	"testing"
	"time"
)

func TestTheWalkThatHasWaitedLongestGivesWay(t *testing.T) {
	large := Ranks{}
	for digest := range uint64(maxRanks / 10) {
		large[digest] = 0
	}
	for ranks, room := range map[*Ranks]int64{&large: 10, {}: maxWalks} {
		var m Memory
		now := time.Now()
		for id := range room {
			m.Remember(Key{ID: id}, *ranks, now)
		}
		m.Recall(Key{ID: 0}, now)
		m.Remember(Key{ID: room}, *ranks, now)
		if m.Recall(Key{ID: 0}, now) == nil || m.Recall(Key{ID: 1}, now) != nil || m.Recall(Key{ID: 2}, now) == nil {
			t.Errorf("with room for %d, the wrong walk is forgotten", room)
		}
	}
}

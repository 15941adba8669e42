// Package walks remembers where the rows of a list stood on a reader's first page. Later pages go by that, so
// they neither skip nor repeat a row that has moved.
package walks

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// These bound a Memory at about 30 MB. Beyond either, the walk that has waited longest is forgotten.
const maxWalks, maxRanks = 1024, 1_000_000

// Ranks has each row's rank by its model.Digest.
type Ranks map[uint64]int64

// Key names a walk.
type Key struct {
	ID int64
	// Filter is a digest of the list's name and filter, since two readers may choose one ID.
	Filter uint64
}

// Memory holds the latest walks. The zero Memory is empty.
type Memory struct {
	// walks are in the order of their latest pages.
	walks []walk
	ranks int
}

type walk struct {
	key    Key
	ranks  Ranks
	usedAt time.Time
}

// Remember begins a walk. The newest is kept whatever its size.
func (m *Memory) Remember(key Key, ranks Ranks, now time.Time) {
	m.take(key)
	m.walks = append(m.walks, walk{key, ranks, now})
	m.ranks += len(ranks)
	for len(m.walks) > 1 && (len(m.walks) > maxWalks || m.ranks > maxRanks || now.Sub(m.walks[0].usedAt) > model.WalkPatience) {
		m.take(m.walks[0].key)
	}
}

// Recall returns nil for a walk that is forgotten.
func (m *Memory) Recall(key Key, now time.Time) Ranks {
	ranks := m.take(key)
	if ranks != nil {
		m.Remember(key, ranks, now)
	}
	return ranks
}

func (m *Memory) take(key Key) Ranks {
	i := slices.IndexFunc(m.walks, func(w walk) bool { return w.key == key })
	if i < 0 {
		return nil
	}
	ranks := m.walks[i].ranks
	m.walks = slices.Delete(m.walks, i, i+1)
	m.ranks -= len(ranks)
	return ranks
}

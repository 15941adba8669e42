package drops

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// SaveInterval is how often Save should be called.
const SaveInterval = time.Second

// Open returns the ledger that the journal holds. run has to differ from that of every other start.
func Open(j *journal.Journal, bounds config.Drops, run uint64) (*Ledger, error) {
	saved, err := j.Drops()
	if err != nil {
		return nil, err
	}
	l := &Ledger{
		bounds: bounds, mark: ledger.Mark{Run: run, Revision: 1}, prunedAt: 1,
		rows: map[ledger.Key]*row{}, tenants: map[string]*share{}, largest: &share{},
		folded: map[*row]struct{}{}, unsaved: map[uint64]*row{},
	}
	slices.SortFunc(saved, func(a, b ledger.Numbered) int { return cmp.Compare(a.Last, b.Last) })
	for _, entry := range saved {
		l.insert(&row{Numbered: entry, revision: 1, saved: true})
		l.lastNumber = max(l.lastNumber, entry.Number)
	}
	return l, nil
}

// Save applies the bounds, and returns once all that was recorded is on disk.
func (l *Ledger) Save(j *journal.Journal, bounds config.Drops, now time.Time) error {
	l.applyBounds(bounds, now)
	return l.save(j.SaveDrops)
}

// SaveWith writes and syncs a batch, with all that was recorded added to it. It is for the goroutine that writes batches.
func (l *Ledger) SaveWith(j *journal.Journal, batch *journal.Batch) error {
	return l.save(func(changed []ledger.Numbered, removed []uint64) error {
		batch.PutDrops(changed, removed)
		return j.Write(batch, true)
	})
}

func (l *Ledger) save(write func(changed []ledger.Numbered, removed []uint64) error) error {
	l.saving.Lock()
	defer l.saving.Unlock()
	changed, removed := l.takeUnsaved()
	err := write(changed, removed)
	if err != nil {
		l.putBack(changed, removed)
	}
	return err
}

// putBack leaves the changes of a failed write to the next one. A row that has gone since is listed as a removal already.
func (l *Ledger) putBack(changed []ledger.Numbered, removed []uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for i := range changed {
		if r := l.rows[changed[i].Key]; r != nil {
			l.unsaved[r.Number] = r
		}
	}
	for _, number := range removed {
		l.unsaved[number] = nil
	}
}

func (l *Ledger) applyBounds(bounds config.Drops, now time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.bounds = bounds
	l.expire(ledger.Time(now.Add(-bounds.Keep).UnixNano()))
	l.shrink()
	l.history.expire(now)
}

func (l *Ledger) takeUnsaved() (changed []ledger.Numbered, removed []uint64) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for number, r := range l.unsaved {
		if r == nil {
			removed = append(removed, number)
		} else {
			changed = append(changed, r.Numbered)
			r.saved = true
		}
	}
	clear(l.unsaved)
	return changed, removed
}

func (l *Ledger) expire(before ledger.Time) {
	maps.DeleteFunc(l.tenants, func(_ string, s *share) bool {
		s.churn = 0
		for s.Len() > 0 && s.Front().Value.(*row).Last < before {
			l.remove(s.Front().Value.(*row))
		}
		return s.Len() == 0
	})
	for r := range l.folded {
		if r.Last < before {
			l.remove(r)
		}
	}
}

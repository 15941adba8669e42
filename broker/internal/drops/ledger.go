// Package drops keeps one broker's ledger of the messages that it has refused or lost for good.
package drops

import (
	"container/list"
	"sync"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// churnPerSave bounds the entries that one tenant may replace in a full ledger between two saves.
const churnPerSave = 5000

// Ledger is safe for concurrent use.
type Ledger struct {
	// saving is held from taking changes until they are synced. An older count can then not overwrite a
	// newer one, and whoever finds nothing left to save knows that it is on disk.
	saving sync.Mutex

	mutex  sync.Mutex
	bounds config.Drops
	mark   ledger.Mark
	// prunedAt is the last revision that removed an entry.
	prunedAt   uint64
	lastNumber uint64

	rows    map[ledger.Key]*row
	tenants map[string]*share
	// largest gives up entries when the ledger is full, so that one tenant's flood spares the others'.
	largest *share
	// folded are the rows that sum up entries for which there was no room.
	folded  map[*row]struct{}
	unsaved map[uint64]*row // nil is a removal
	history history
}

type row struct {
	ledger.Numbered
	revision uint64
	saved    bool
	place    *list.Element // in its tenant's share, unless it is folded
}

// share is one tenant's rows, the oldest first.
type share struct {
	list.List
	// churn counts the entries that it has added to a full ledger since the last save.
	churn int
}

// Record counts drops. The entry's Last is when they happened.
func (l *Ledger) Record(e ledger.Entry) {
	e.Clip()
	e.First = e.Last
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.rows[e.Key] == nil && len(l.rows) >= l.bounds.Entries {
		own := l.shareOf(e.Tenant)
		own.churn++
		if own.churn > churnPerSave {
			l.fold(&e)
			return
		}
	}
	l.add(&e)
	l.shrink()
}

// Rewind takes out the drops that a seek back has undone.
func (l *Ledger) Rewind(rewind ledger.Rewind) {
	named := ledger.Entry{Key: rewind.Key}
	named.Clip()
	l.mutex.Lock()
	defer l.mutex.Unlock()
	r := l.rows[named.Key]
	if r == nil {
		return
	}
	lowered := r.Entry
	lowered.TakeBack(rewind)
	switch lowered.Drops {
	case r.Drops:
	case 0:
		l.remove(r)
	default:
		l.beginChange(r)
		r.Entry = lowered
	}
}

func (l *Ledger) add(e *ledger.Entry) {
	r := l.rows[e.Key]
	if r == nil {
		l.lastNumber++
		r = &row{Numbered: ledger.Numbered{Number: l.lastNumber, Entry: ledger.Entry{Key: e.Key}}}
		l.insert(r)
	} else if !r.Folded {
		l.tenants[r.Tenant].MoveToBack(r.place)
	}
	l.beginChange(r)
	r.Count(e)
}

func (l *Ledger) beginChange(r *row) {
	l.mark.Revision++
	l.history.keep(r, l.mark.Revision)
	r.revision = l.mark.Revision
	l.unsaved[r.Number] = r
}

func (l *Ledger) insert(r *row) {
	l.rows[r.Key] = r
	if r.Folded {
		l.folded[r] = struct{}{}
		return
	}
	own := l.shareOf(r.Tenant)
	r.place = own.PushBack(r)
	if own.Len() >= l.largest.Len() {
		l.largest = own
	}
}

func (l *Ledger) shareOf(tenant string) *share {
	if l.tenants[tenant] == nil {
		l.tenants[tenant] = &share{}
	}
	return l.tenants[tenant]
}

func (l *Ledger) remove(r *row) {
	delete(l.rows, r.Key)
	if r.Folded {
		delete(l.folded, r)
	} else {
		l.tenants[r.Tenant].Remove(r.place)
	}
	if r.saved {
		l.unsaved[r.Number] = nil
	} else {
		delete(l.unsaved, r.Number)
	}
	l.mark.Revision++
	l.prunedAt = l.mark.Revision
	l.history.keep(r, l.mark.Revision)
}

// shrink folds the oldest entries of the largest tenant until the ledger is within its bound.
func (l *Ledger) shrink() {
	for len(l.rows) > l.bounds.Entries && len(l.rows) > len(l.folded) {
		// A search for each entry would cost too much, and the largest changes slowly.
		if l.largest.Len()%64 == 0 {
			l.findLargest()
		}
		oldest := l.largest.Front().Value.(*row)
		l.remove(oldest)
		l.fold(&oldest.Entry)
	}
}

func (l *Ledger) findLargest() {
	for _, s := range l.tenants {
		if s.Len() > l.largest.Len() {
			l.largest = s
		}
	}
}

// fold keeps the totals right for an entry that there is no room for.
func (l *Ledger) fold(e *ledger.Entry) {
	sum := ledger.Entry{
		Key:   ledger.Key{Reason: e.Reason, Direction: e.Direction, Tenant: e.Tenant, Folded: true},
		Drops: e.Drops, Acknowledged: e.Acknowledged, First: e.First, Last: e.Last, QoS: e.QoS,
		Detail: "the ledger was full, so these drops are counted without their clients and topics; raise drops.entries to see more",
	}
	if l.rows[sum.Key] == nil && len(l.folded) >= l.bounds.Entries/2 {
		sum.Tenant = ""
	}
	l.add(&sum)
}

// Changes returns what has changed since the mark, for a reader that keeps a copy of the ledger.
// If that reader goes page by page, it also learns how the ledger was at its first page.
func (l *Ledger) Changes(since ledger.Mark, walk model.Walk) ledger.Changes {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	changes := ledger.Changes{Mark: l.mark}
	if walk.Resumes {
		changes.Past = l.history.resume(walk.ID)
	} else if walk.ID != 0 {
		l.history.begin(walk.ID, l.mark.Revision, l.lastNumber)
	}
	if since == l.mark {
		return changes
	}
	if since.Run != l.mark.Run {
		since.Revision, changes.Entries = 0, make([]ledger.Numbered, 0, len(l.rows))
	}
	changes.Pruned = since.Revision < l.prunedAt
	for _, r := range l.rows {
		if r.revision > since.Revision {
			changes.Entries = append(changes.Entries, r.Numbered)
		} else if changes.Pruned {
			changes.Kept = append(changes.Kept, r.Number)
		}
	}
	return changes
}

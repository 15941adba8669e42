package drops

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// These bound the history's memory. Beyond either, the oldest walks are forgotten.
const maxWalks, maxVersions = 4096, 100_000

// history lets a reader see the ledger on all its pages as it was on the first. A row is copied only when it
// first changes after a walk has begun, so a ledger that no one reads has no history.
type history struct {
	// Both are in the order of their revisions.
	walks    []walk
	versions []version
}

type walk struct {
	id                   int64
	revision, lastNumber uint64
	// idleSince is zero until expire has seen the walk after its latest page.
	idleSince time.Time
}

// version is what a row was from one revision up to but not including another.
type version struct {
	ledger.Numbered
	from, until uint64
}

func (h *history) find(id int64) int {
	return slices.IndexFunc(h.walks, func(w walk) bool { return w.id == id })
}

func (h *history) begin(id int64, revision, lastNumber uint64) {
	if h.find(id) >= 0 {
		return
	}
	h.walks = append(h.walks, walk{id: id, revision: revision, lastNumber: lastNumber})
	if len(h.walks) > maxWalks {
		h.forgetOldest()
	}
}

// keep copies a row that is about to change or go, if a walk has seen it so. A new row has no revision.
func (h *history) keep(r *row, until uint64) {
	if r.revision == 0 || len(h.walks) == 0 || h.walks[len(h.walks)-1].revision < r.revision {
		return
	}
	h.versions = append(h.versions, version{r.Numbered, r.revision, until})
	for len(h.versions) > maxVersions {
		h.forgetOldest()
	}
}

// resume returns nil for a walk that is forgotten.
func (h *history) resume(id int64) *ledger.Past {
	i := h.find(id)
	if i < 0 {
		return nil
	}
	w := &h.walks[i]
	w.idleSince = time.Time{}
	past := &ledger.Past{LastNumber: w.lastNumber}
	for i := range h.versions {
		if v := &h.versions[i]; v.from <= w.revision && w.revision < v.until {
			past.Entries = append(past.Entries, v.Numbered)
		}
	}
	return past
}

func (h *history) expire(now time.Time) {
	for i := range h.walks {
		if h.walks[i].idleSince.IsZero() {
			h.walks[i].idleSince = now
		}
	}
	h.walks = slices.DeleteFunc(h.walks, func(w walk) bool { return now.Sub(w.idleSince) > model.WalkPatience })
	h.dropUnneeded()
}

func (h *history) forgetOldest() {
	h.walks = h.walks[1:]
	h.dropUnneeded()
}

func (h *history) dropUnneeded() {
	if len(h.walks) == 0 {
		*h = history{}
	}
	for len(h.versions) > 0 && h.versions[0].until <= h.walks[0].revision {
		h.versions = h.versions[1:]
	}
}

package heartbeat

import (
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/retention"
)

// remindAfter is the least time between two warnings about one group.
const remindAfter = time.Hour

// groupWaits knows which groups retention waits for, and logs that.
type groupWaits struct {
	logger *slog.Logger

	mutex   sync.Mutex
	waiting map[store.GroupID]bool
	// warned has the time of each recent warning, and open the groups whose warning still stands.
	warned map[store.GroupID]time.Time
	open   map[store.GroupID]bool
	// warnedHidden is the time of the last warning that the reports may not be read.
	warnedHidden time.Time
}

func newGroupWaits(logger *slog.Logger) *groupWaits {
	return &groupWaits{logger: logger, warned: map[store.GroupID]time.Time{}, open: map[store.GroupID]bool{}}
}

func (w *groupWaits) note(holding []store.GroupStatus, now time.Time) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	maps.DeleteFunc(w.warned, func(_ store.GroupID, at time.Time) bool { return now.Sub(at).Abs() >= remindAfter })
	w.waiting = map[store.GroupID]bool{}
	for _, group := range holding {
		w.waiting[group.GroupID] = true
		if _, lately := w.warned[group.GroupID]; !lately {
			w.warned[group.GroupID], w.open[group.GroupID] = now, true
			w.logger.Warn("retention waits for a processor group, and the store grows meanwhile", "group", group.String(), "cure", retention.HoldCure(group))
		}
	}
	for group := range w.open {
		if !w.waiting[group] {
			delete(w.open, group)
			w.logger.Info("retention no longer waits for a processor group", "group", group.String())
		}
	}
}

func (w *groupWaits) noteHidden(now time.Time) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if now.Sub(w.warnedHidden) >= remindAfter {
		w.warnedHidden = now
		w.logger.Warn(retention.Unguarded, "error", store.ErrReportsHidden)
	}
}

func (w *groupWaits) waitsFor(group store.GroupID) bool {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.waiting[group]
}

package fleet

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// dropsTimeout allows for a full ledger over a slow link.
const dropsTimeout = 10 * time.Second

// Ledger follows the ledgers of a fleet's brokers. It is safe for concurrent use.
type Ledger struct {
	fleet *Fleet

	mutex   sync.Mutex
	mirrors map[string]*ledger.Mirror
	view    ledger.View
	absent  []Absence
	askedAt time.Time
}

// Absence says why a broker is missing from an answer.
type Absence struct {
	Broker string `json:"broker"`
	Cause  string `json:"cause"`
}

// Ledger returns an empty copy of the brokers' ledgers, to be kept for as long as it is useful.
func (f *Fleet) Ledger() *Ledger {
	l := &Ledger{fleet: f, mirrors: map[string]*ledger.Mirror{}}
	for _, m := range f.members {
		l.mirrors[m.name] = &ledger.Mirror{}
	}
	return l
}

// View fetches what has changed, and merges all brokers. For one that does not answer, the view has
// its last answer. Callers that wait together share one round of questions.
func (l *Ledger) View(ctx context.Context) (ledger.View, []Absence) {
	called, silent := time.Now(), l.silentBrokers(ctx)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if !l.askedAt.After(called) {
		l.fetch(ctx, model.Walk{}, silent)
	}
	return l.view, l.absent
}

// LedgerPage is what one page of a list of drops is cut from.
type LedgerPage struct {
	View   ledger.View
	Absent []Absence
	// Caveats are as in Paged.
	Caveats []string
}

// ViewFor is View for a list. On each page of a walk it has the ledgers as they were at the first.
func (l *Ledger) ViewFor(ctx context.Context, page Page) LedgerPage {
	walk := page.walk()
	if walk == (model.Walk{}) {
		view, absent := l.View(ctx)
		return LedgerPage{View: view, Absent: absent}
	}
	silent := l.silentBrokers(ctx)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if ctx.Err() != nil {
		return LedgerPage{View: l.view, Absent: l.absent, Caveats: []string{"the brokers were not asked in time, so this may be out of date; try again"}}
	}
	answers := l.fetch(ctx, walk, silent)
	if !walk.Resumes {
		return LedgerPage{View: l.view, Absent: l.absent}
	}
	var paged Paged
	var mirrors []*ledger.Mirror
	view, hasChanged := l.view, false
	for _, answer := range answers {
		var earlier *ledger.Mirror
		if past := answer.Value.past; past != nil {
			earlier = l.mirrors[answer.Broker].Before(answer.Broker, past)
		} else if answer.Err == nil {
			paged.noteForgotten(answer.Broker)
		}
		hasChanged = hasChanged || earlier != nil
		mirrors = append(mirrors, cmp.Or(earlier, l.mirrors[answer.Broker]))
	}
	if hasChanged {
		view = ledger.Merge(mirrors)
	}
	return LedgerPage{view, l.absent, paged.Caveats}
}

// fetched is what has come of asking one broker.
type fetched struct {
	hasChanged bool
	past       *ledger.Past
}

// silentBrokers is asked outside the lock, so that callers wait for a frozen broker side by side and not in turn.
func (l *Ledger) silentBrokers(ctx context.Context) map[string]error {
	silent := map[string]error{}
	for _, answer := range l.fleet.Status(context.WithoutCancel(ctx)) {
		silent[answer.Broker] = answer.Err
	}
	return silent
}

// fetch brings the mirrors and the view up to date.
func (l *Ledger) fetch(ctx context.Context, walk model.Walk, silent map[string]error) []Answer[fetched] {
	l.askedAt = time.Now()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dropsTimeout)
	defer cancel()
	answers := askAll(l.fleet, func(m member) (none fetched, _ error) {
		if err := silent[m.name]; err != nil {
			return none, err
		}
		changes, err := m.client.Drops(ctx, l.mirrors[m.name].Mark, walk)
		if err != nil {
			return none, m.explain(err)
		}
		return fetched{l.mirrors[m.name].Apply(m.name, &changes.Changes), changes.Past}, nil
	})
	var mirrors []*ledger.Mirror
	var changed bool
	l.absent = []Absence{}
	for _, answer := range answers {
		mirrors = append(mirrors, l.mirrors[answer.Broker])
		changed = changed || answer.Value.hasChanged
		if answer.Err != nil {
			l.absent = append(l.absent, Absence{answer.Broker, answer.Err.Error()})
		}
	}
	if changed {
		l.view = ledger.Merge(mirrors)
	}
	return answers
}

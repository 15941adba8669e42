package audit

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// A scan of the inbox can miss a batch that is split or set aside meanwhile, and a new primary can lag
	// for a moment. So the inbox is scanned up to maxScans times before the first record counts as
	// missing.
	maxScans  = 3
	lookPause = 250 * time.Millisecond
)

// locatorStore is what a locator needs of a store. None of it writes.
type locatorStore interface {
	batchLister
	rules.BodyEncoder
	CurrentRules(ctx context.Context) (store.RuleView, error)
	LookupDismissals(ctx context.Context, positions []store.Position, visit func(store.Dismissal)) error
	Purges(ctx context.Context) (purge.Set, error)
	Places(ctx context.Context) (store.Places, error)
	Lookup(ctx context.Context, keys []store.Key, visit func(store.Copy)) error
	LookupFailures(ctx context.Context, positions []store.Position, visit func(store.Verdict)) error
	Examine(ctx context.Context, place store.Place, keys []store.Key, visit func(store.Copy, store.Document)) error
}

// locator finds out where each entry is, and gives it that state. It searches in the order in which
// messages move: the brokers' cursors, which were read before it starts, then the inbox, failed, the
// dismissals and messages. No stage lets go of a message until the next has it, so one that moves during the search is
// still found.
type locator struct {
	config     *config.Config
	store      locatorStore
	inbox      inbox
	identifier identifier
	// comparesContents is set in a verification, which compares each stored copy with its record.
	comparesContents bool
	// knownPurges include those that only a broker has recorded.
	knownPurges purge.Set
	// otherTimes counts the documents that have a record's position and content, but not its time of arrival.
	otherTimes int
}

func newLocator(sources Sources) *locator {
	l := &locator{config: sources.Config, store: sources.Store, inbox: inbox{store: sources.Store}}
	l.identifier.Routes = sources.Config.Routes
	return l
}

func (l *locator) loadRules(ctx context.Context) error {
	view, err := l.store.CurrentRules(ctx)
	if err == nil {
		l.identifier.use(view)
	}
	return err
}

// decide can be repeated after an error.
func (l *locator) decide(ctx context.Context, entries []*entry) error {
	open := slices.Clone(entries)
	for _, e := range open {
		e.state, e.altered = "", nil // an earlier attempt may have stopped short of comparing it
	}
	// Nearly all are stored, and need no other look.
	if err := l.lookInMessages(ctx, &open); err != nil {
		return err
	}
	if l.inbox.scans == 0 && slices.ContainsFunc(open, func(e *entry) bool { return !e.waits() }) {
		if err := l.inbox.scan(ctx); err != nil {
			return err
		}
	}
	for {
		if err := l.followFlow(ctx, &open); err != nil {
			return err
		}
		if len(open) == 0 || l.inbox.scans >= maxScans || l.inbox.partial {
			break
		}
		if !store.Sleep(ctx, lookPause) {
			return ctx.Err()
		}
		if err := l.inbox.scan(ctx); err != nil {
			return err
		}
	}
	for _, e := range open {
		l.markNotFound(e)
	}
	return nil
}

func (l *locator) followFlow(ctx context.Context, open *[]*entry) error {
	if len(*open) == 0 {
		return nil
	}
	if err := l.lookInFailed(ctx, open); err != nil {
		return err
	}
	if err := l.lookInDismissed(ctx, open); err != nil {
		return err
	}
	if err := l.findPurged(ctx, open); err != nil {
		return err
	}
	decideEach(open, l.findOnItsWay)
	// What has moved on since the start may be stored under a rule that is newer than that.
	if err := l.loadRules(ctx); err != nil {
		return err
	}
	if err := l.lookInMessages(ctx, open); err != nil {
		return err
	}
	if err := l.findPurged(ctx, open); err != nil {
		return err
	}
	now := time.Now()
	decideEach(open, func(e *entry) { l.findRemoved(e, now) })
	return nil
}

// decideEach calls find for each open entry, and removes those that then have a state.
func decideEach(open *[]*entry, find func(*entry)) {
	for _, e := range *open {
		find(e)
	}
	*open = slices.DeleteFunc(*open, (*entry).decided)
}

func (l *locator) findOnItsWay(e *entry) {
	switch d, discarded := e.discard(); {
	case l.inbox.has(e.Source, e.failedContent()):
		e.state, e.detail = InInbox, "dedupe has yet to process it"
	case e.waits():
		e.state, e.detail = Waiting, "ingest has yet to take it from the broker"
	case discarded:
		e.state, e.detail = Discarded, fmt.Sprintf("%s moved its route past it at %s; a seek back brings it in", d.By, table.Time(d.At))
	}
}

func (l *locator) markNotFound(e *entry) {
	switch {
	case l.inbox.partial:
		e.state, e.detail = Unknown, "ingest took it, and it may be in the part of the inbox that was not searched"
	case e.altered != nil:
		e.state, e.detail = Altered, e.altered.detail
	case e.conflicts:
		e.state, e.detail = Missing, "a message with its ID and other content is stored, and failed has no entry for this one"
	default:
		e.state, e.detail = Missing, "ingest took it, and it is not in the inbox, in failed or in messages"
	}
}

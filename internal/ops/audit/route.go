package audit

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
)

// outageTimeout lets a long audit outlast the database's failover.
const outageTimeout = 30 * time.Second

// recordPage is some of a route's records, or the error that ended the reading.
type recordPage struct {
	model.Range
	oldest, newest int64
	entries        []*entry
	err            error
}

func (a *auditor) auditRoute(ctx context.Context, of routeLog) error {
	book := Book{Broker: of.journal.Broker(), Route: of.cursor.Name, Channel: of.log.Channel, From: of.log.From, Until: of.log.Until}
	// The broker reads the next page while the store looks up this one.
	reading, stopReading := context.WithCancel(ctx)
	pages := make(chan recordPage)
	own := identifier{rules.Inspector{Routes: a.Config.Routes, History: a.identifier.History}, a.identifier.revision}
	go func() {
		defer close(pages)
		of.read(reading, &own, pages)
	}()
	defer func() {
		stopReading()
		for range pages {
		}
	}()

	before, next, trimmed := a.done, book.From, uint64(0)
	for s := range pages {
		if s.err != nil {
			a.problem("broker %s was audited only up to offset %d of route %s: %v", book.Broker, next, book.Route, s.err)
			book.Until = next
			break
		}
		if err := a.auditPage(ctx, &book, s.entries); err != nil {
			return err
		}
		a.noteSpan(&book, s)
		trimmed += s.From - next
		next = s.Until
		a.progress(before + next - book.From)
	}
	trimmed += book.Until - next
	if trimmed > 0 {
		a.note("broker %s let go of %d records of channel %s before the audit reached them", book.Broker, trimmed, book.Channel)
	}
	if first := a.firstPossiblyRemoved; book.PossiblyRemoved > 0 {
		a.note("%d records of route %s on broker %s are possibly removed, the first at offset %d with ID %s of tenant %s: retention has removed "+
			"them as failures or their earlier copies, or they are lost; a seek back to that offset stores them again",
			book.PossiblyRemoved, book.Route, book.Broker, first.Offset, first.ID, first.Tenant)
	}
	a.progress(before + of.log.Len())
	a.report.Books = append(a.report.Books, book)
	return ctx.Err()
}

// read sends pages until the end of the records or an error. Its receiver must take them all.
func (of routeLog) read(ctx context.Context, identifier *identifier, pages chan<- recordPage) {
	query := model.RecordQuery{Log: of.log.Log, Range: of.log.Range, Route: of.cursor.Name}
	for query.Len() > 0 {
		page, err := of.journal.Records(ctx, query)
		var records []model.Record
		if err == nil {
			records, err = page.Records()
		}
		if err != nil {
			pages <- recordPage{err: err}
		}
		if err != nil || page.Len() == 0 {
			return
		}
		s := recordPage{Range: page.Range, oldest: page.Oldest, newest: page.Newest, entries: make([]*entry, 0, len(records))}
		room := make([]entry, len(records))
		for i := range records {
			// A seek back since the start can have given the route records that the cursor knows nothing of.
			if r := &records[i]; of.cursor.Selects(r.Topic, r.Offset) {
				room[i] = recorded(of.journal.Broker(), of.log.Channel, of.cursor, r)
				identifier.identify(&room[i])
				s.entries = append(s.entries, &room[i])
			}
		}
		pages <- s
		query.From = page.Until
	}
}

func (a *auditor) auditPage(ctx context.Context, book *Book, entries []*entry) error {
	if err := withRetries(ctx, func() error { return a.decide(ctx, entries) }); err != nil {
		return needsStore(err)
	}
	if a.comparesContents && a.options.Repair {
		if err := a.repair(ctx, entries); err != nil {
			return needsStore(err)
		}
	}
	for _, e := range entries {
		broken := e.state == Missing || e.state == Altered
		if err := a.tally(book, e, broken); err != nil {
			return err
		}
		if e.double != "" {
			a.noteDouble(e)
		}
		book.count(e.state)
		a.report.Total.count(e.state)
		if e.state == PossiblyRemoved && book.PossiblyRemoved == 1 {
			a.firstPossiblyRemoved = e.describe()
		}
		if broken && a.options.OnMissing != nil {
			if err := a.options.OnMissing(e.describe()); err != nil {
				return err
			}
		}
	}
	return nil
}

// maxDoubles bounds those that a report names. One late write can leave a whole batch of them.
const maxDoubles = 20

func (a *auditor) noteDouble(e *entry) {
	a.doubles++
	if a.doubles <= maxDoubles {
		a.problem("the record at offset %d of broker %s is stored twice, under two read rules; delete the document with _id %s", e.Source.Offset, e.Source.Broker, e.double)
	}
}

func (a *auditor) progress(done uint64) {
	a.done = done
	if a.options.OnProgress != nil {
		a.options.OnProgress(done, a.total)
	}
}

package audit

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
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

	auditPage, books := a.auditPage, &a.report.Books
	if of.hasCommands() {
		auditPage, books = a.auditCommands, &a.report.Commands.Books
	}
	before, next, trimmed := a.done, book.From, uint64(0)
	for s := range pages {
		if s.err != nil {
			a.problem("broker %s was audited only up to offset %d of route %s: %v", book.Broker, next, book.Route, s.err)
			book.Until = next
			break
		}
		if err := auditPage(ctx, &book, s.entries); err != nil {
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
		removed := "them as failures or their earlier copies"
		if of.hasCommands() {
			removed = "their earlier copies"
		}
		a.note("%d records of route %s on broker %s are possibly removed, the first at offset %d with ID %s of tenant %s: retention has removed "+
			"%s, or they are lost; a seek back to that offset stores them again",
			book.PossiblyRemoved, book.Route, book.Broker, first.Offset, first.ID, first.Tenant, removed)
	}
	a.progress(before + of.log.Len())
	*books = append(*books, book)
	return ctx.Err()
}

func (of routeLog) hasCommands() bool { return of.cursor.Name == config.CommandsRoute }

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
				if !config.IsBuiltInRoute(of.cursor.Name) {
					identifier.identify(&room[i])
				}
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
		if a.comparesContents && a.isPurgedButStored(e) {
			a.purgedButStored++
		}
		if e.double != "" {
			a.noteDouble(e)
		}
		if err := a.count(book, &a.report.Total, e); err != nil {
			return err
		}
	}
	return nil
}

// count enters a decided record in its book and in the total, and reports it if it is broken or repaired.
func (a *auditor) count(book *Book, total *Sums, e *entry) error {
	book.count(e.state)
	total.count(e.state)
	if e.state == PossiblyRemoved && book.PossiblyRemoved == 1 {
		a.firstPossiblyRemoved = e.describe()
	}
	switch broken := e.state == Missing || e.state == Altered; {
	case broken && a.options.OnMissing != nil:
		return a.options.OnMissing(e.describe())
	case !broken && e.was != "":
		return a.countRepaired(book, total, e)
	default:
		return nil
	}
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

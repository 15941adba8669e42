package audit

import (
	"context"
	"slices"
	"time"
)

// Verify is Run that also compares each stored copy with its record, and checks that the purges hold.
// With Options.Repair it first applies the purges, and then stores again what is missing or altered.
func Verify(ctx context.Context, sources Sources, options Options) (Report, error) {
	first := newAuditor(sources, options)
	first.comparesContents, first.postponeConflicts = true, true
	if options.Repair {
		if err := first.check(); err != nil {
			return Report{}, err
		}
		if err := first.prepareRepair(ctx); err != nil {
			return Report{}, err
		}
	}
	report, err := first.run(ctx)
	if err != nil || !first.postponed {
		return report, err
	}
	second := newAuditor(sources, options)
	second.comparesContents = true
	again, err := second.run(ctx)
	again.Total.Repaired += report.Total.Repaired
	again.Commands.Total.Repaired += report.Commands.Total.Repaired
	addRepaired(again.Books, report.Books)
	addRepaired(again.Commands.Books, report.Commands.Books)
	again.StartedAt, again.Seconds = report.StartedAt, report.Seconds+again.Seconds
	return again, err
}

func addRepaired(books, earlier []Book) {
	for i := range books {
		book := &books[i]
		if n := slices.IndexFunc(earlier, func(b Book) bool {
			return b.Broker == book.Broker && b.Route == book.Route && b.Channel == book.Channel
		}); n >= 0 {
			book.Repaired += earlier[n].Repaired
		}
	}
}

func (a *auditor) countRepaired(book *Book, total *Sums, e *entry) error {
	book.Repaired++
	total.Repaired++
	if a.options.OnRepaired == nil {
		return nil
	}
	repaired := e.describe()
	repaired.Detail = "it was " + string(e.was) + ", and is repaired"
	return a.options.OnRepaired(repaired)
}

// noteSpan adds a page to the spans that were checked. The routes of one channel share their spans.
func (a *auditor) noteSpan(book *Book, s recordPage) {
	if !a.comparesContents {
		return
	}
	span := Search{book.Broker, book.Channel, s.From, s.Until, time.Unix(0, s.oldest).UTC(), time.Unix(0, s.newest).UTC()}
	for i := range a.report.Spans {
		if known := &a.report.Spans[i]; known.Broker == span.Broker && known.Channel == span.Channel && known.From <= span.From && span.From <= known.Until {
			if span.Until > known.Until {
				known.Until, known.Newest = span.Until, span.Newest
			}
			return
		}
	}
	a.report.Spans = append(a.report.Spans, span)
}

// VerifyWithFiles is Verify that also has the store check its own files, where damage can hide a
// message from readers and still let it be found by its key. That reads the whole store, so it is
// left out if Options.Since asks for only the latest records.
func VerifyWithFiles(ctx context.Context, sources Sources, options Options) (Report, error) {
	report, err := Verify(ctx, sources, options)
	if err != nil || !options.Since.IsZero() {
		return report, err
	}
	if err := sources.Store.CheckFiles(ctx); err != nil {
		report.Balanced, report.Problems = false, append(report.Problems, err.Error())
	}
	return report, ctx.Err()
}

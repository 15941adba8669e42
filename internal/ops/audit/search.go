package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
)

// search looks through one broker's append channels for an ID.
type search struct {
	journal  fleet.Journal
	query    Query
	rules    []model.IDRule
	deadline time.Time
	// spans do not overlap. They are searched in turns, a page at a time, so that a short one near a
	// likely time finishes first.
	spans []span

	found    []*entry
	searched []Search
	problems []string
}

// span is offsets that are still to be searched, newest first.
type span struct {
	log *model.Log
	model.Range
}

func (s *search) run(ctx context.Context, likely []time.Time) {
	err := s.plan(ctx, likely)
	if err == nil {
		err = s.takeTurns(ctx)
	}
	s.joinSearched()
	if err != nil {
		s.problems = append(s.problems, fmt.Sprintf("broker %s was not searched to the end: %v", s.journal.Broker(), cmp.Or(context.Cause(ctx), err)))
		return
	}
	var left uint64
	for _, rest := range s.spans {
		left += rest.Len()
	}
	switch {
	case left == 0:
	case len(s.found) >= maxCopies:
		s.problems = append(s.problems, fmt.Sprintf("the search of broker %s ended at %d copies; narrow it with --since and --until", s.journal.Broker(), len(s.found)))
	default:
		s.problems = append(s.problems, fmt.Sprintf("broker %s has %d more records than could be searched in %s; narrow the search with --since and --until, or raise --timeout",
			s.journal.Broker(), left, s.query.Timeout))
	}
}

func (s *search) plan(ctx context.Context, likely []time.Time) error {
	logs, err := s.journal.Logs(ctx, model.Period{Since: s.query.Since, Until: s.query.Until})
	if err != nil {
		return err
	}
	logs = slices.DeleteFunc(logs, func(l model.Log) bool { return l.Channel == config.PresenceRoute })
	// The first window has the message itself, and the second its repeats, or a device's wrong clock.
	for _, reach := range []time.Duration{2 * time.Second, 5 * time.Minute} {
		for _, at := range likely {
			windows, err := s.journal.Logs(ctx, model.Period{Since: at.Add(-reach), Until: at.Add(reach)})
			if err != nil {
				return err
			}
			for _, window := range windows {
				if i := slices.IndexFunc(logs, func(l model.Log) bool { return window.Knows(l.Log) }); i >= 0 {
					s.add(&logs[i], window.Within(logs[i].Range))
				}
			}
		}
	}
	for i := range logs {
		s.add(&logs[i], logs[i].Range)
	}
	return nil
}

// add plans the parts of a range that are not planned yet.
func (s *search) add(log *model.Log, wanted model.Range) {
	if wanted.Len() == 0 {
		return
	}
	for _, planned := range s.spans {
		if planned.log == log && planned.Within(wanted).Len() > 0 {
			s.add(log, model.Range{From: planned.Until, Until: wanted.Until})
			s.add(log, model.Range{From: wanted.From, Until: planned.From})
			return
		}
	}
	s.spans = append(s.spans, span{log, wanted})
}

// takeTurns gives each span one turn even if the time is up.
func (s *search) takeTurns(ctx context.Context) error {
	for first := true; len(s.spans) > 0; first = false {
		for i := range s.spans {
			if len(s.found) >= maxCopies || !first && time.Now().After(s.deadline) {
				return nil
			}
			if err := s.step(ctx, &s.spans[i]); err != nil {
				return err
			}
		}
		s.spans = slices.DeleteFunc(s.spans, func(rest span) bool { return rest.Len() == 0 })
	}
	return nil
}

func (s *search) step(ctx context.Context, rest *span) error {
	page, err := s.journal.Search(ctx, model.RecordQuery{Log: rest.log.Log, Range: rest.Range, Tenant: s.query.Tenant, ID: s.query.ID, Rules: s.rules})
	if err != nil {
		return err
	}
	if page.Len() == 0 {
		rest.Until = rest.From // retention has taken the rest
		return nil
	}
	records, err := page.Records()
	for i := range records {
		r := &records[i]
		s.found = append(s.found, new(recorded(s.journal.Broker(), rest.log.Channel, routeOf(rest.log, r), r)))
		if len(s.found) == maxCopies {
			page.From, page.Oldest = r.Offset, r.Arrived
			break
		}
	}
	rest.Until = page.From
	oldest, newest := time.Unix(0, page.Oldest).UTC(), time.Unix(0, page.Newest).UTC()
	s.searched = append(s.searched, Search{s.journal.Broker(), rest.log.Channel, page.From, page.Until, oldest, newest})
	return err
}

func routeOf(log *model.Log, r *model.Record) *model.RouteCursor {
	for i := range log.Routes {
		if log.Routes[i].Selects(r.Topic, r.Offset) {
			return &log.Routes[i]
		}
	}
	return nil
}

func (s *search) joinSearched() {
	slices.SortFunc(s.searched, func(a, b Search) int { return cmp.Or(cmp.Compare(a.Channel, b.Channel), cmp.Compare(a.From, b.From)) })
	var joined []Search
	for _, part := range s.searched {
		if last := len(joined) - 1; last >= 0 && joined[last].Channel == part.Channel && joined[last].Until == part.From {
			joined[last].Until, joined[last].Newest = part.Until, part.Newest
		} else {
			joined = append(joined, part)
		}
	}
	s.searched = joined
}

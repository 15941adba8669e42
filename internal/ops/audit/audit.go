package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

// routeLog is one route's records on one broker, as of the audit's start.
type routeLog struct {
	journal fleet.Journal
	log     *model.Log
	cursor  *model.RouteCursor
}

type auditor struct {
	Sources
	*locator
	options     Options
	report      Report
	done, total uint64
	// firstPossiblyRemoved is the present book's first record that is possibly removed.
	firstPossiblyRemoved Copy
	// postponeConflicts leaves the repair of conflicts to a second pass, and postponed says that there
	// were some.
	postponeConflicts, postponed bool
	// doubles counts the records that are stored twice.
	doubles int
	// purgedButStored counts the purged records that the store still has.
	purgedButStored uint64
}

// Run gives a state to each record that the brokers hold for a route when it starts. A broker that does not
// answer is a problem in the report. An error is a QueryError, or the store's, the context's or OnMissing's.
func Run(ctx context.Context, sources Sources, options Options) (Report, error) {
	return newAuditor(sources, options).run(ctx)
}

func newAuditor(sources Sources, options Options) *auditor {
	return &auditor{Sources: sources, locator: newLocator(sources), options: options}
}

func (a *auditor) run(ctx context.Context) (Report, error) {
	a.report = Report{verified: a.comparesContents, StartedAt: time.Now().UTC(), Books: []Book{}, Problems: []string{}, Notes: []string{}}
	if err := a.check(); err != nil {
		return a.report, err
	}
	if err := a.checkStore(ctx); err != nil {
		return a.report, needsStore(err)
	}
	if err := a.loadPurges(ctx); err != nil {
		return a.report, needsStore(err)
	}
	if err := a.loadRules(ctx); err != nil {
		return a.report, needsStore(err)
	}
	// The end of every log is read before the first look at the store, so that one scan of the inbox
	// serves them all.
	for _, of := range a.listRouteLogs(ctx) {
		if err := a.auditRoute(ctx, of); err != nil {
			return a.report, err
		}
	}
	if a.inbox.unreadable != nil {
		a.note("%v", a.inbox.unreadable)
	}
	if a.otherTimes > 0 {
		a.note("%d documents have a record's ID, position and content, and another receivedAt: either that field was changed, "+
			"or the message was sent again after its broker's journal went back in time", a.otherTimes)
	}
	if a.comparesContents && a.options.Repair {
		a.clearStoredFailures(ctx)
	}
	if a.purgedButStored > 0 {
		a.problem(`the store still has %d records that are purged; "holdfast verify --repair" deletes them`, a.purgedButStored)
	}
	a.report.Balanced = a.report.Total.Missing+a.report.Total.Altered+a.report.Commands.Total.Missing == 0 && len(a.report.Problems) == 0
	a.report.Seconds = time.Since(a.report.StartedAt).Seconds()
	return a.report, ctx.Err()
}

// Check returns the QueryError that Run would, without asking a broker or the store.
func Check(sources Sources, options Options) error {
	return newAuditor(sources, options).check()
}

func needsStore(err error) error { return fmt.Errorf("the audit needs the store: %w", err) }

func (a *auditor) check() error {
	broker, route := a.options.Broker, a.options.Route
	if route == config.PresenceRoute {
		return QueryError("presence is not audited, since each report of a device replaces the one before")
	}
	if route != "" && !slices.Contains(a.routeNames(), route) {
		return QueryError(fmt.Sprintf("the configuration has no route %.100q; choose from [%s]", route, strings.Join(a.routeNames(), ", ")))
	}
	if since := a.options.Since; since.After(time.Now()) {
		return QueryError(fmt.Sprintf("since is %s, which is in the future, so no record would be checked; times are UTC, and a duration counts back from now", table.Time(since)))
	}
	switch own := a.Config.OwnBrokerNames(); {
	case len(own) == 0 || a.Config.Brokers[broker].External:
		return QueryError("another maker's broker keeps no records of what it has delivered, so it cannot be audited")
	case len(a.Fleet.Journals(broker)) == 0:
		return QueryError(fmt.Sprintf("the configuration has no broker %.100q; choose from [%s]", broker, strings.Join(own, ", ")))
	}
	if broker == "" {
		for _, name := range externalBrokers(a.Sources) {
			a.note("broker %s is another maker's, and cannot be audited", name)
		}
	}
	return nil
}

func externalBrokers(sources Sources) []string {
	brokers := sources.Config.Brokers
	return slices.DeleteFunc(slices.Sorted(maps.Keys(brokers)), func(name string) bool { return !brokers[name].External })
}

func (a *auditor) listRouteLogs(ctx context.Context) (routeLogs []routeLog) {
	journals := a.Fleet.Journals(a.options.Broker)
	answers := make([]fleet.Answer[[]model.Log], len(journals))
	var asking sync.WaitGroup
	for i, journal := range journals {
		asking.Go(func() { answers[i].Value, answers[i].Err = journal.Logs(ctx, model.Period{Since: a.options.Since}) })
	}
	asking.Wait()
	for i, journal := range journals {
		if err := answers[i].Err; err != nil {
			a.problem("broker %s was not audited: %v", journal.Broker(), err)
			continue
		}
		a.noteLosses(journal.Broker(), answers[i].Value)
		own := a.routeLogsOf(journal, answers[i].Value)
		for _, route := range a.routeNames() {
			if a.covers(route) && !slices.ContainsFunc(own, func(of routeLog) bool { return of.cursor.Name == route }) {
				a.problem("broker %s has no route %s; give it this configuration, and run \"holdfast reload\"", journal.Broker(), route)
			}
		}
		routeLogs = append(routeLogs, own...)
	}
	for _, of := range routeLogs {
		a.total += of.log.Len()
	}
	return routeLogs
}

// noteLosses names the records that no book can list, since a salvage could not recover them.
func (a *auditor) noteLosses(broker string, logs []model.Log) {
	for _, log := range logs {
		for _, loss := range log.Losses {
			a.note("the journal of broker %s was salvaged, and %s", broker, loss)
		}
	}
}

func (a *auditor) routeLogsOf(journal fleet.Journal, logs []model.Log) (routeLogs []routeLog) {
	for _, log := range logs {
		for _, cursor := range log.Routes {
			if a.covers(cursor.Name) {
				routeLogs = append(routeLogs, routeLog{journal, &log, &cursor})
			}
		}
	}
	slices.SortStableFunc(routeLogs, func(x, y routeLog) int { return strings.Compare(x.cursor.Name, y.cursor.Name) })
	return routeLogs
}

// routeNames are those that each broker should have.
func (a *auditor) routeNames() []string {
	names := slices.Sorted(maps.Keys(a.Config.Routes))
	if a.Config.Commands.On() {
		names = append(names, config.CommandsRoute)
	}
	return names
}

func (a *auditor) covers(route string) bool {
	return route != config.PresenceRoute && (a.options.Route == "" || a.options.Route == route)
}

func (a *auditor) problem(format string, args ...any) {
	a.report.Problems = append(a.report.Problems, fmt.Sprintf(format, args...))
}

func (a *auditor) note(format string, args ...any) {
	a.report.Notes = append(a.report.Notes, fmt.Sprintf(format, args...))
}

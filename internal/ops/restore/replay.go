package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/audit"
	"github.com/holdfast-mqtt/holdfast/internal/ops/backup"
)

// replay adds to the store what the journals have. It serves the journals of stopped brokers itself meanwhile.
func (r *restoration) replay(ctx context.Context) (problems error) {
	if len(r.in.OwnBrokerNames()) == 0 {
		// Without brokers there is no repair, which would clear these entries.
		_, err := dedupe.ClearStored(ctx, r.sources.Store, r.in.Routes)
		return errors.Join(err, r.nameGaps(ctx))
	}
	var serving errgroup.Group
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		problems = errors.Join(problems, serving.Wait())
	}()
	for _, name := range r.stopped {
		if !backup.JournalSurvives(r.in.Dir, name) {
			continue // the repair reports it
		}
		opened, err := r.openJournalOnly(name)
		problems = errors.Join(problems, err)
		if err == nil {
			serving.Go(func() error { return opened.Run(ctx) })
		}
	}
	problems = errors.Join(problems, r.sources.Fleet.Access(r.access).Sync(ctx).Missed())
	report, err := audit.Verify(ctx, r.sources.ForAudit(), audit.Options{
		Repair: true, OnProgress: func(done, total uint64) { r.Reporter.Progress("replaying", int64(done), int64(total)) },
	})
	if err == nil {
		r.Reporter.Say("replay: checked %d records, and put back %d; %d wait for the workers", report.Total.Records, report.Total.Repaired, report.Total.Waiting)
		if commands := report.Commands.Total; commands.Records > 0 {
			r.Reporter.Say("replay: checked %d published commands, and recorded %d that the store lacked; %d wait for the workers", commands.Records, commands.Repaired, commands.Waiting)
		}
		err = report.Err()
	}
	problems = errors.Join(problems, err)
	if problems != nil {
		problems = fmt.Errorf("the replay is not complete: %w\nmend that, and repeat it with --only replay", problems)
	}
	// A running broker may have missed the hold, so only a look afterwards shows what the replay could reach.
	return errors.Join(problems, r.nameGaps(ctx))
}

// nameGaps reports what neither the archive nor a journal has, and fails if there is any such gap.
func (r *restoration) nameGaps(ctx context.Context) (problems error) {
	found := r.archive.BrokerGaps(r.in.OwnBrokerNames())
	for _, name := range r.in.BrokerNames() {
		if r.in.Brokers[name].External {
			found = append(found, fmt.Sprintf("broker %s: it is another maker's and keeps no journal, so nothing brings back what it delivered after %s; only a store or an SQLite file that has survived has that",
				name, r.backupTime()))
		}
	}
	for _, journal := range r.sources.Fleet.Journals("") {
		if slices.Contains(r.restored, journal.Broker()) {
			continue
		}
		gaps, err := r.archive.Gaps(ctx, journal)
		if err != nil {
			problems = errors.Join(problems, fmt.Errorf("cannot tell whether broker %s reaches back to the backup: %w", journal.Broker(), err))
		}
		found = append(found, gaps.Messages...)
		// No setting keeps commands for longer, and no message is lost with them.
		for _, gap := range gaps.Commands {
			r.Reporter.Say("commands: some that were published have no record: %s", gap)
		}
	}
	for _, gap := range found {
		r.Reporter.Say("gap: %s", gap)
	}
	if len(found) > 0 {
		problems = errors.Join(problems, errors.New("the journals do not reach back to the backup, so acknowledged messages in the gaps may be missing; restore a later backup, if there is one, with --overwrite"))
	}
	return problems
}

// openJournalOnly opens a stopped broker's journal read-only, behind its admin API and with the routes that it has.
func (r *restoration) openJournalOnly(name string) (*broker.Broker, error) {
	options, err := r.in.BrokerOptions(r.in.Config, name)
	if err != nil {
		return nil, fmt.Errorf("broker %s: %w", name, err)
	}
	options.Listeners, options.Peers, options.Link, options.Auth = nil, nil, false, config.Auth{}
	options.ReadOnly, options.Logger = true, slog.New(slog.DiscardHandler)
	filters, err := broker.Folders{}.Routes(options.Dir)
	if err != nil {
		return nil, fmt.Errorf("broker %s: %w", name, err)
	}
	options.Routes = map[string]config.Route{}
	maps.Copy(options.Routes, r.in.Routes)
	for name, filter := range filters {
		options.Routes[name] = config.Route{Filter: filter}
	}
	options.Commands.Filter = cmp.Or(filters[config.CommandsRoute], options.Commands.Filter)
	return broker.New(options)
}

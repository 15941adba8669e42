// Package restore puts back from an archive what an installation has lost, and brings its store up
// to date from the journals. Package backup reads the archive, and this one decides what to take.
package restore

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/audit"
	"github.com/holdfast-mqtt/holdfast/internal/ops/backup"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

// The parts of a restore, in their order.
const (
	partFiles    = "files"
	partJournals = "journals"
	partStore    = "store"
	partReplay   = "replay"
)

// Parts names the parts of a restore, in their order.
func Parts() []string { return []string{partFiles, partJournals, partStore, partReplay} }

// Job is one run of "holdfast restore".
type Job struct {
	// Path is the archive's.
	Path string
	Keys backup.Keys
	// Source is the installation's configuration, which need not exist until the files are restored.
	Source config.Source
	// Only has some of Parts.
	Only []string
	// PartsNamed says that the operator has chosen Only, and that it is not the default.
	PartsNamed bool
	// Broker, if set, is the only one whose journal is restored.
	Broker string
	// Overwrite allows a store that is not empty. OverwriteFiles replaces the files that differ.
	Overwrite, OverwriteFiles bool
	Reporter                  backup.Reporter
	Log                       *slog.Logger
}

// restoration is a job under way.
type restoration struct {
	Job
	archive *backup.Archive

	// The rest is set once the files are in place.
	in *installation.Installation
	// sources has an empty fleet if noKey is set, which says why the brokers cannot be asked.
	sources installation.Sources
	noKey   error
	access  *access.Registry
	// stopped are the brokers that do not answer, and restored those that get their journal from the archive.
	stopped, restored []string
}

// Run checks the whole archive, and then goes through the parts.
func (j Job) Run(ctx context.Context) error {
	if len(j.Only) == 0 || slices.ContainsFunc(j.Only, func(part string) bool { return !slices.Contains(Parts(), part) }) {
		return usage.Errorf("--only takes some of %s, with commas between", strings.Join(Parts(), ", "))
	}
	archive, err := backup.Open(ctx, j.Path, broker.Folders{}, j.Reporter)
	if err != nil {
		return err
	}
	defer archive.Close()
	r := &restoration{Job: j, archive: archive}
	if r.does(partFiles) {
		if err := j.Keys.Unlock(archive); err != nil {
			return err
		}
	}
	r.Reporter.Say("the archive is whole, and is as of %s", r.backupTime())
	if archive.Store == "" && slices.Contains(j.Only, partStore) {
		r.Reporter.Say("store: the archive has none")
	}
	if r.does(partFiles) {
		if err := r.restoreFiles(ctx); err != nil {
			return err
		}
	}
	r.in, err = installation.Open(j.Source, j.Log)
	if err != nil {
		return err
	}
	defer r.in.Close()
	return r.restoreData(ctx)
}

func (r *restoration) does(part string) bool {
	return slices.Contains(r.Only, part) && (part != partStore || r.archive.Store != "")
}

func (r *restoration) backupTime() string { return r.archive.StartedAt.UTC().Format(time.RFC3339) }

func (r *restoration) restoreFiles(ctx context.Context) error {
	// A configuration that stays names the store already, so its refusal can come before any change.
	if in, err := installation.Open(r.Source, r.Log); err == nil && !r.OverwriteFiles {
		_, err := r.openStore(ctx, in)
		in.Close()
		if err != nil {
			return err
		}
	}
	return r.archive.RestoreFiles(r.Source.Dir, r.OverwriteFiles)
}

// openStore also makes sure that the archive's store may go into this one, if it is to.
func (r *restoration) openStore(ctx context.Context, in *installation.Installation) (installation.Sources, error) {
	database, err := in.OpenStore()
	if err == nil && r.does(partStore) {
		err = r.archive.CheckStore(ctx, database, r.Overwrite)
	}
	return installation.Sources{Config: in.Config, Fleet: &fleet.Fleet{}, Store: database}, err
}

// restoreData goes through the parts that follow the files.
func (r *restoration) restoreData(ctx context.Context) (err error) {
	r.sources, err = r.openStore(ctx, r.in)
	if err != nil {
		return err
	}
	chosen, err := installation.ChooseBrokers(r.in.OwnBrokerNames(), r.Broker)
	if err != nil {
		return err
	}
	if brokers, err := r.in.OpenFleet(""); err == nil {
		r.sources.Fleet = brokers
	} else {
		r.noKey = err
	}
	if r.does(partStore) || r.does(partReplay) {
		release := r.sources.Fleet.Hold(ctx)
		defer release()
	}
	if err := r.uniteAccess(ctx); err != nil {
		return err
	}
	r.findStopped(ctx)
	if r.does(partJournals) {
		if err := r.chooseJournals(chosen); err != nil {
			return err
		}
	}
	if err := r.write(ctx); err != nil {
		return err
	}
	if r.in.Commands.On() && (slices.Contains(r.Only, partStore) || r.does(partReplay)) {
		return r.catchUpWithCommands(ctx)
	}
	return r.catchUp(ctx)
}

func (r *restoration) uniteAccess(ctx context.Context) (err error) {
	r.access, err = r.archive.UniteAccess(ctx, r.in.Dir, r.in.OwnBrokerNames(), r.sources.Fleet)
	if err != nil || !r.does(partFiles) {
		return err
	}
	return backup.SaveAccess(r.in.Dir.AccessFile(), r.access.All())
}

func (r *restoration) findStopped(ctx context.Context) {
	r.stopped = r.in.OwnBrokerNames()
	for _, answer := range r.sources.Fleet.Status(ctx) {
		r.stopped = slices.DeleteFunc(r.stopped, func(name string) bool { return name == answer.Broker && answer.Err == nil })
	}
}

// chooseJournals picks the brokers whose journal is lost. One that has survived is never replaced.
func (r *restoration) chooseJournals(names []string) error {
	for _, name := range names {
		switch {
		case !slices.Contains(r.stopped, name), backup.JournalSurvives(r.in.Dir, name):
			r.Reporter.Say("broker %s: its journal has survived, and stays", name)
		case r.archive.HasJournal(name):
			r.restored = append(r.restored, name)
		case name == r.Broker:
			return fmt.Errorf("the archive has no journal of broker %s; use a later backup, or start it with an empty one", name)
		default:
			r.Reporter.Say("broker %s: the archive has no journal of it, so it will start with an empty one", name)
		}
	}
	return nil
}

// write restores the chosen journals, and the store without what has been purged since the backup.
func (r *restoration) write(ctx context.Context) (err error) {
	target := backup.Target{Dir: r.in.Dir, Brokers: r.restored, Access: r.access.All()}
	if !r.does(partStore) {
		return r.archive.Restore(ctx, target)
	}
	target.Store = r.sources.Store
	for _, answer := range r.sources.Fleet.Purges(ctx) {
		target.Purges, err = target.Purges.With(answer.Value.Purges...)
		if err != nil {
			return err
		}
	}
	if err := r.archive.Restore(ctx, target); err != nil {
		return err
	}
	if _, err := audit.ApplyPurges(ctx, r.sources.ForAudit()); err != nil {
		return fmt.Errorf("the store is restored, but may have purged messages again: %w; mend that, and repeat this with --overwrite", err)
	}
	return nil
}

// catchUp replays the journals if that is asked for and possible, and otherwise says what is left to do.
func (r *restoration) catchUp(ctx context.Context) error {
	if r.does(partReplay) && r.noKey == nil {
		return r.replay(ctx)
	}
	if len(r.restored) > 0 {
		r.Reporter.Say(`a restored journal knows no purge since the backup, and its broker can deliver what was purged; run "holdfast verify --repair" as soon as it has started`)
	}
	switch {
	case r.does(partReplay) && len(r.restored) < len(r.stopped):
		const cure = `run "holdfast verify --repair" where the administrator's key is; if Holdfast's own keys are lost for good, first move pki/ away and make new ones with "holdfast init"`
		return fmt.Errorf("the store is only as of the backup: %s; %s", r.noKey.Error(), cure)
	case r.does(partReplay):
		r.Reporter.Say(`replay: left out, for lack of keys; put them back, or move pki/ away and run "holdfast init", and run "holdfast verify --repair" once the brokers run`)
	case r.does(partStore):
		r.Reporter.Say(`the store lacks what came after the backup, and any purge that only a stopped broker knows, until this command has run with --only replay`)
	}
	return nil
}

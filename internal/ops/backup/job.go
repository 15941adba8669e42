package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/audit"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Job is one run of "holdfast backup".
type Job struct {
	// Path is a new archive, a folder for one, or with Test an archive that is only tested.
	Path string
	Keys Keys
	// NoStore leaves out the store. AllowEmpty accepts an empty one that should have messages.
	NoStore, AllowEmpty bool
	// Test restores the archive in the folder Scratch, or else beside itself.
	Test    bool
	Scratch string
	// Keep, unless it is zero, is how many archives stay in the folder after a success.
	Keep     int
	Release  string
	Reporter Reporter
}

// Run writes the archive, tests it, tells the brokers of it and removes older ones, as far as the job asks.
func (j Job) Run(ctx context.Context, in *installation.Installation) error {
	path, isNew, err := j.archivePath()
	if err != nil {
		return err
	}
	sources, err := in.OpenSources()
	if err != nil {
		return err
	}
	var manifest Manifest
	unlock := j.Keys.Unlock
	if isNew {
		passphrase, err := j.Keys.passphrase(true)
		if err != nil {
			return err
		}
		manifest, err = j.create(ctx, path, passphrase, in.Source, sources)
		if err != nil {
			return err
		}
		// The test does not ask for the passphrase again.
		unlock = Keys{Omit: j.Keys.Omit, Ask: func() (string, error) { return passphrase, nil }}.Unlock
	}
	if j.Test {
		manifest, err = j.test(ctx, path, unlock, sources.Store)
		if err != nil && isNew && ctx.Err() == nil {
			err = errors.Join(err, j.disqualify(path))
		}
		if err != nil {
			return err
		}
	}
	if err := Announce(ctx, sources.Fleet, manifest, j.Test); err != nil {
		return err
	}
	return j.prune(path)
}

// archivePath names the archive, and reports whether it is yet to be written.
func (j Job) archivePath() (path string, isNew bool, _ error) {
	info, err := os.Stat(j.Path)
	isFolder := err == nil && info.IsDir() || os.IsPathSeparator(j.Path[len(j.Path)-1])
	isNew = err != nil || isFolder
	switch {
	case !isNew && !j.Test:
		return "", false, usage.Errorf("%s exists, and a backup replaces nothing; choose another name or a folder, or test that archive with --test", j.Path)
	case isFolder:
		return NameIn(j.Path, time.Now()), true, nil
	case j.Keep > 0:
		return "", false, usage.Errorf("--keep needs a folder that exists as PATH")
	default:
		return j.Path, isNew, nil
	}
}

func (j Job) create(ctx context.Context, path, passphrase string, files config.Source, sources installation.Sources) (Manifest, error) {
	source := Source{
		Files: files, Config: sources.Config, Fleet: sources.Fleet, Passphrase: passphrase,
		Release: j.Release, Journals: broker.Folders{}, Reporter: j.Reporter,
	}
	if !j.NoStore {
		source.Store = sources.Store
	}
	if sources.Config.Commands.On() {
		source.CheckCommands = func(ctx context.Context) error { return checkCommandsReadable(ctx, sources) }
	}
	if !j.AllowEmpty && len(sources.Config.OwnBrokerNames()) > 0 {
		source.CheckEmpty = func(ctx context.Context) error { return checkNotLost(ctx, sources.ForAudit()) }
	}
	manifest, err := Create(ctx, path, source)
	if err != nil {
		return manifest, err
	}
	for _, member := range manifest.Members {
		if member.Count > 0 {
			j.Reporter.Say("%s: %d entries, %d bytes", member.Name, member.Count, member.Bytes)
		}
	}
	j.Reporter.Say("wrote %s, as of %s", path, manifest.StartedAt.Format(time.RFC3339))
	return manifest, nil
}

// checkCommandsReadable asks what a dump does not: that passes over hidden collections, since it cannot know
// whether commands are on.
func checkCommandsReadable(ctx context.Context, sources installation.Sources) error {
	if _, err := sources.Store.CommandStats(ctx); err != nil {
		return err
	}
	return sources.Store.Devices(ctx, store.DeviceQuery{Limit: 1}, func(store.Device) error { return nil })
}

// checkNotLost keeps the backups of a lost database from displacing the good ones.
func checkNotLost(ctx context.Context, sources audit.Sources) error {
	report, err := audit.Verify(ctx, sources, audit.Options{})
	if err != nil {
		return fmt.Errorf("the store is empty, and the journals do not say whether it should be: %w; mend that, or add --allow-empty", err)
	}
	if missing := report.Total.Missing + report.Commands.Total.Missing; missing > 0 {
		return fmt.Errorf(`the store is empty, and lacks %d acknowledged messages; check store.url, run "holdfast restore" if the database is lost, or add --allow-empty`, missing)
	}
	return nil
}

func (j Job) test(ctx context.Context, path string, unlock func(*Archive) error, database Store) (Manifest, error) {
	archive, err := Open(ctx, path, broker.Folders{}, j.Reporter)
	if err != nil {
		return Manifest{}, err
	}
	defer archive.Close()
	if err := unlock(archive); err != nil {
		return Manifest{}, err
	}
	err = archive.Try(ctx, cmp.Or(j.Scratch, filepath.Dir(path)), database)
	if errors.Is(err, context.Canceled) {
		return Manifest{}, err
	}
	if err != nil {
		return Manifest{}, fmt.Errorf("%s has failed its restore test: %w", path, err)
	}
	j.Reporter.Say("%s has passed its restore test", path)
	return archive.Manifest, nil
}

func (j Job) disqualify(path string) error {
	renamed, err := Disqualify(path)
	if err == nil {
		j.Reporter.Say("renamed %s to %s", path, renamed)
	}
	return err
}

func (j Job) prune(path string) error {
	if j.Keep == 0 {
		return nil
	}
	removed, err := Prune(path, j.Keep)
	if len(removed) > 0 && err == nil {
		j.Reporter.Say("removed %s", strings.Join(removed, ", "))
	}
	return err
}

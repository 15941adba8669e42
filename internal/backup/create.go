package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/atomicfile"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Source is a running installation.
type Source struct {
	Files  config.Source
	Config *config.Config
	Fleet  *fleet.Fleet
	// Store is nil, and Passphrase empty, to leave out the store and the keys.
	Store      store.Dumper
	Passphrase string
	Release    string
	Journals   Journals
	Reporter   Reporter
}

// Create writes an archive, which gets its name only once it is whole and on disk.
func Create(ctx context.Context, path string, source Source) (Manifest, error) {
	manifest := Manifest{StartedAt: time.Now().UTC(), Release: source.Release}
	// A missing broker should fail the backup before hours are spent on the others.
	if _, err := marksOf(ctx, source.Fleet); err != nil {
		return manifest, err
	}
	work, err := os.MkdirTemp(filepath.Dir(path), partialPrefix)
	if err != nil {
		return manifest, fmt.Errorf("cannot write to %s: %w; name a folder that exists, and that this user may write to", filepath.Dir(path), err)
	}
	defer func() { _ = os.RemoveAll(work) }()
	partial, err := os.OpenFile(filepath.Join(work, "archive"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return manifest, err
	}
	w, err := newWriter(ctx, partial, source.Reporter)
	if err == nil {
		if err = source.fill(ctx, w, work, &manifest); err == nil {
			err = w.close()
		} else {
			_ = w.close() // only to end its goroutines
		}
	}
	if err = errors.Join(err, partial.Sync(), partial.Close()); err != nil {
		return manifest, err
	}
	if exists(path) {
		return manifest, fmt.Errorf("%s has appeared meanwhile, and a backup replaces nothing; choose another name", path)
	}
	return manifest, atomicfile.Rename(partial.Name(), path)
}

// fill copies in the direction of flow, so that a message on the move is in at least one copy.
func (s Source) fill(ctx context.Context, w *writer, work string, manifest *Manifest) (err error) {
	if err := addJSON(w, memberHeader, currentHeader(s.Journals)); err != nil {
		return err
	}
	if manifest.Overlays, err = s.addFiles(w); err != nil {
		return err
	}
	if err := s.addAccess(ctx, w); err != nil {
		return err
	}
	for _, journal := range s.Fleet.Journals("") {
		err := w.add(prefixJournal+journal.Broker(), func(to io.Writer) (tally store.Tally, err error) {
			tally.Count, err = journal.Checkpoint(ctx, to)
			return tally, err
		})
		if err != nil {
			return needsBroker(journal, err)
		}
	}
	if manifest.Marks, err = marksOf(ctx, s.Fleet); err != nil {
		return err
	}
	if s.Store != nil {
		manifest.Store = s.Store.Kind()
		err := s.Store.Dump(ctx, work, func(part string, fill func(io.Writer) (store.Tally, error)) error {
			return w.add(prefixStore+part, fill)
		})
		if err != nil {
			return fmt.Errorf("cannot copy the store: %w", err)
		}
	}
	manifest.Members = w.members
	return addJSON(w, memberManifest, manifest)
}

func needsBroker(journal fleet.Journal, err error) error {
	return fmt.Errorf("there is no backup without broker %s: %w", journal.Broker(), err)
}

func (s Source) addFiles(w *writer) (overlays []string, err error) {
	found, err := gather(s.Files, s.Config)
	if err != nil {
		return nil, err
	}
	for _, path := range found.outside {
		s.Reporter.Say("left out %s, which is not in the installation's folder", path)
	}
	err = w.add(memberFiles, func(to io.Writer) (store.Tally, error) { return bundle(to, found.plain) })
	if err == nil && s.Passphrase != "" {
		return found.overlays, w.add(memberKeys, func(to io.Writer) (store.Tally, error) { return seal(to, found.secrets, s.Passphrase) })
	}
	for _, secret := range found.secrets {
		if filepath.Ext(secret.path) != ".key" {
			s.Reporter.Say("left out %s with the keys, since it may hold a secret", secret.path)
		}
	}
	return found.overlays, err
}

func (s Source) addAccess(ctx context.Context, w *writer) error {
	all, err := unite(access.Records{}, s.Files.Dir.AccessFile())
	if err != nil {
		return err
	}
	if err := s.Fleet.Access(all).Fetch(ctx).Missed(); err != nil {
		return fmt.Errorf("there is no backup without every broker's revocations: %w", err)
	}
	return addJSON(w, memberAccess, all.All())
}

// unite returns, in memory, the records and those of the files.
func unite(records access.Records, paths ...string) (*access.Registry, error) {
	all := access.New()
	for _, path := range paths {
		saved, err := access.Open(path)
		if err == nil {
			_, err = all.Merge(saved.All())
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := all.Merge(records)
	return all, err
}

func marksOf(ctx context.Context, brokers *fleet.Fleet) (map[string][]admin.Mark, error) {
	marks := map[string][]admin.Mark{}
	for _, journal := range brokers.Journals("") {
		logs, err := journal.Logs(ctx, admin.Period{})
		if err != nil {
			return nil, needsBroker(journal, err)
		}
		for _, log := range logs {
			mark := admin.Mark{Channel: log.Channel, Log: log.Log, Offset: log.Until}
			for _, route := range log.Routes {
				if mark.Offset = min(mark.Offset, route.Unread); len(route.Open) > 0 {
					mark.Offset = min(mark.Offset, route.Open[0].From)
				}
			}
			if len(log.Routes) > 0 {
				marks[journal.Broker()] = append(marks[journal.Broker()], mark)
			}
		}
	}
	return marks, nil
}

// Announce tells the brokers of a backup, which they show as metrics.
func Announce(ctx context.Context, brokers *fleet.Fleet, manifest Manifest, tested bool) error {
	err := brokers.NoteBackups(ctx, func(broker string) admin.Backups {
		news := admin.Backups{TakenAt: manifest.StartedAt, Marks: manifest.Marks[broker]}
		if tested {
			news.TestedAt = manifest.StartedAt
		}
		return news
	})
	if err != nil {
		return fmt.Errorf("the archive is good, but the metrics do not show it yet: %w", err)
	}
	return nil
}

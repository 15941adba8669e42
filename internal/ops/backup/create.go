package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/base/atomicfile"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Source is a running installation.
type Source struct {
	Files  config.Source
	Config *config.Config
	Fleet  *fleet.Fleet
	// Store is nil, and Passphrase empty, to leave out the store and the keys.
	Store      Store
	Passphrase string
	Release    string
	Journals   Journals
	Reporter   Reporter
	// CheckEmpty, if set, can fail a backup whose store has no message.
	CheckEmpty func(context.Context) error
	// CheckCommands, if set, can fail a backup whose dump would pass over the commands and devices.
	CheckCommands func(context.Context) error
}

// Create writes an archive, which gets its name only once it is whole and on disk.
func Create(ctx context.Context, path string, source Source) (Manifest, error) {
	manifest := Manifest{StartedAt: time.Now().UTC(), Release: source.Release}
	// A missing broker should fail the backup before hours are spent on the others.
	if err := manifest.mark(ctx, source.Fleet); err != nil {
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
		err = source.fill(ctx, w, work, &manifest)
		if err == nil {
			err = w.close()
		} else {
			_ = w.close() // only to end its goroutines
		}
	}
	err = errors.Join(err, partial.Sync(), partial.Close())
	if err != nil {
		return manifest, err
	}
	if exists(path) {
		return manifest, fmt.Errorf("%s has appeared meanwhile, and a backup replaces nothing; choose another name", path)
	}
	return manifest, atomicfile.Rename(partial.Name(), path)
}

// fill copies the journals before the store, so that a message on the move is in at least one copy.
func (s Source) fill(ctx context.Context, w *writer, work string, manifest *Manifest) (err error) {
	if err := addJSON(w, memberHeader, currentHeader(s.Journals)); err != nil {
		return err
	}
	manifest.Overlays, err = s.addFiles(w)
	if err != nil {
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
	if err := manifest.mark(ctx, s.Fleet); err != nil {
		return err
	}
	if s.Store != nil {
		if s.CheckCommands != nil {
			if err := s.CheckCommands(ctx); err != nil {
				return fmt.Errorf("the backup would lack the commands and devices: %w", err)
			}
		}
		manifest.Store = s.Store.Kind()
		empty := true
		err := s.Store.Dump(ctx, work, func(part string, fill func(io.Writer) (store.Tally, error)) error {
			return w.add(prefixStore+part, func(to io.Writer) (store.Tally, error) {
				tally, err := fill(to)
				empty = empty && (tally.Count == 0 || !isMessages(part))
				return tally, err
			})
		})
		if err != nil {
			return fmt.Errorf("cannot copy the store: %w", err)
		}
		if empty && s.CheckEmpty != nil {
			if err := s.CheckEmpty(ctx); err != nil {
				return err
			}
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

// mark records in the manifest how far ingest has read each route.
func (m *Manifest) mark(ctx context.Context, brokers *fleet.Fleet) error {
	m.Marks, m.Routes = map[string][]model.Mark{}, map[string][]RouteMark{}
	for _, journal := range brokers.Journals("") {
		logs, err := replayedLogs(ctx, journal)
		if err != nil {
			return needsBroker(journal, err)
		}
		broker := journal.Broker()
		for _, log := range logs {
			mark := model.Mark{Channel: log.Channel, Log: log.Log, Offset: log.Until}
			for _, route := range log.Routes {
				offset := route.Unread
				if len(route.Open) > 0 {
					offset = min(offset, route.Open[0].From)
				}
				mark.Offset = min(mark.Offset, offset)
				m.Routes[broker] = append(m.Routes[broker], RouteMark{route.Name, log.Log, max(offset, firstRouted(log, route.Name))})
			}
			if len(log.Routes) > 0 {
				m.Marks[broker] = append(m.Marks[broker], mark)
			}
		}
	}
	return nil
}

// isMessages tells a part with stored messages from one that workers fill in any database.
func isMessages(part string) bool {
	return !slices.Contains([]string{"inbox", "meta", "subscriptions", store.Dismissed().Collection, store.ProcessorsCollection, store.CommandsPart, store.DevicesPart}, part)
}

// Announce tells the brokers of a backup, which they show as metrics.
func Announce(ctx context.Context, brokers *fleet.Fleet, manifest Manifest, tested bool) error {
	err := brokers.NoteBackups(ctx, func(broker string) model.Backups {
		news := model.Backups{TakenAt: manifest.StartedAt, Marks: manifest.Marks[broker]}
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

// Package sqlite is the embedded store: one file, which several processes on one machine can share.
package sqlite

import "github.com/holdfast-mqtt/holdfast/internal/store"

// Store implements store.Store.
type Store struct {
	*store.Router
	*store.PurgeRecord
	*store.RuleRecord
	processors
	pruner
	commands
	devices
	finder
	indexer
	file *dbFile
}

var _ store.Store = (*Store)(nil)

// Open does not touch the file. The first call creates it.
func Open(path string) (*Store, error) {
	file, err := openFile(path)
	if err != nil {
		return nil, err
	}
	b := backend{file}
	router := store.NewRouter(b, "")
	return &Store{
		finder: finder{file, router}, indexer: indexer{finder{file, router}},
		Router: router, PurgeRecord: store.NewPurgeRecord(b), RuleRecord: store.NewRuleRecord(b),
		processors: processors{file}, pruner: pruner{file}, commands: commands{file}, devices: devices{file}, file: file,
	}, nil
}

// Close implements store.Store.
func (s *Store) Close() error { return s.file.close() }

// NewWarnings implements store.Checker. Nothing here can be set up unsafely.
func (s *Store) NewWarnings() []string { return nil }

// Package mongo is the store on MongoDB.
package mongo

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
	conn    *connection
	backend backend
	claimer claimer
}

var _ store.Store = (*Store)(nil)

// Open checks the URL, and does not wait for the server.
func Open(url string) (*Store, error) {
	address, err := parseAddress(url)
	if err != nil {
		return nil, badURL(err)
	}
	conn := newConnection(address)
	if err := conn.connect(); store.IsPermanent(err) {
		return nil, err
	}
	s := &Store{processors: processors{conn}, pruner: pruner{conn}, conn: conn, backend: backend{conn}, claimer: claimer{cluster: &conn.cluster}}
	calls := &commandCalls{caller: conn}
	s.commands, s.devices = commands{calls, new(clock)}, devices{calls}
	s.Router = store.NewRouter(s.backend, address.database)
	s.finder, s.indexer = finder{conn, s.Router}, indexer{conn, s.Router}
	s.PurgeRecord = store.NewPurgeRecord(s.backend)
	s.RuleRecord = store.NewRuleRecord(s.backend)
	return s, nil
}

// Close ends the connections, within a second if the server is away.
func (s *Store) Close() error { return s.conn.close() }

// NewWarnings implements store.Checker.
func (s *Store) NewWarnings() []string { return s.conn.warnings.unreported() }

package holdfasttest

import "time"

const defaultTimeout = 30 * time.Second

// An Option changes how Start sets up a site.
type Option func(*settings)

type settings struct {
	// mongoURL is nil for SQLite. An empty one is a mistake, such as a variable that is not set.
	mongoURL *string
	overlays []string
	timeout  time.Duration
}

// WithMongoDB stores the messages in MongoDB, in place of SQLite. A processor needs a replica set,
// which may have one member.
//
// If the URL names no database, the site gets a new one, which is dropped when the test ends. Any number
// of tests can then share the server. A database that the URL names is used as it is, and kept.
func WithMongoDB(url string) Option {
	return func(s *settings) { s.mongoURL = &url }
}

// WithConfig lays YAML over the configuration that "holdfast init" writes, as --config does: maps merge,
// null removes a key, and anything else replaces. Several overlays apply in order.
//
// Every port in it is replaced by a free one, which Site.Address tells. It must not set store.url.
func WithConfig(yaml string) Option {
	return func(s *settings) { s.overlays = append(s.overlays, yaml) }
}

// WithTimeout sets how long each of the site's waits may take before it fails the test, and is 30 s
// by default. The start always gets at least that default.
func WithTimeout(timeout time.Duration) Option {
	return func(s *settings) { s.timeout = timeout }
}

package site

import (
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storeurl"
)

// Config is the configuration that the site was set up with.
func (s *Site) Config() *config.Config { return s.config }

// OpenStore opens the site's store until the test ends.
func (s *Site) OpenStore() store.Store {
	s.t.Helper()
	opened, err := storeurl.Open(s.Dir.ResolveStoreURL(s.config.Store.URL))
	s.must(err)
	s.t.Cleanup(func() { _ = opened.Close() })
	return opened
}

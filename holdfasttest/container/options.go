package container

import (
	"errors"

	"github.com/testcontainers/testcontainers-go"
)

// Option is a setting of this module's own. Run takes it among any other customizers.
type Option func(*settings) error

// Customize implements testcontainers.ContainerCustomizer. It does nothing, because Run applies each Option itself.
func (Option) Customize(*testcontainers.GenericContainerRequest) error { return nil }

type settings struct {
	overlays []string
	// mongo is nil for SQLite.
	mongo MongoDB
}

func settingsOf(customizers []testcontainers.ContainerCustomizer) (chosen settings, _ error) {
	for _, customizer := range customizers {
		if option, isOwn := customizer.(Option); isOwn {
			if err := option(&chosen); err != nil {
				return chosen, err
			}
		}
	}
	return chosen, nil
}

// WithConfig lays YAML over the configuration that "holdfast init" writes, as --config does: maps merge,
// null removes a key, and anything else replaces. Several overlays apply in order.
//
// Each listener in it is exposed, whatever host its address has. A ${NAME} reads the container's environment.
func WithConfig(yaml string) Option {
	return func(s *settings) error {
		s.overlays = append(s.overlays, yaml)
		return nil
	}
}

// WithMongoDB stores the messages in a running container of MongoDB, which must be a replica set. Holdfast's
// container joins its network and gets a new database there, so any number of them can share one MongoDB.
// Terminate drops that database. See Container.Databases.
func WithMongoDB(mongo MongoDB) Option {
	return func(s *settings) error {
		if isNil(mongo) {
			return errors.New("WithMongoDB has no container; check the error of mongodb.Run")
		}
		s.mongo = mongo
		return nil
	}
}

package store

import (
	"context"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// Finder reads lists page by page. Each row comes with its point, from which a later page can go on.
// A search ends soon after ctx does, and then returns an error.
type Finder interface {
	// FindMessages leaves out the messages that lack the time that the query goes by.
	FindMessages(ctx context.Context, query Query, visit func(Message, paging.Point) error) error
	FindFailed(ctx context.Context, query FailedQuery, visit func(Failure, paging.Point) error) error
	FindDismissals(ctx context.Context, query FailedQuery, visit func(Dismissal, paging.Point) error) error
	// CountFailed does not heed the query's page.
	CountFailed(ctx context.Context, query FailedQuery) (int64, error)
}

// WithoutPoint adapts a visitor that does not page.
func WithoutPoint[T any](visit func(T) error) func(T, paging.Point) error {
	return func(row T, _ paging.Point) error { return visit(row) }
}

// Indexer keeps the indexes that only searches need. A large one takes long to build, so no worker waits for them.
type Indexer interface {
	// IndexChanges compares the indexes of every place with the times by which a device's messages are to be found.
	// It proposes to drop an index only if byDevice is not nil, so that a worker without the setting undoes nothing.
	IndexChanges(ctx context.Context, byDevice []config.MessageTime) ([]IndexChange, error)
}

// IndexChange is an index to build or to drop.
type IndexChange struct {
	Place Place
	Name  string
	Drop  bool
	// Apply returns once the change is made. It can be interrupted and repeated.
	Apply func(context.Context) error
}

// TimeField is the field of a message that holds one of its times.
func TimeField(by config.MessageTime) string {
	if by == "" {
		by = config.TimeStored
	}
	return string(by) + "At"
}

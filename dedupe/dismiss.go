package dedupe

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// DismissStore is what Dismiss needs of a store.
type DismissStore interface {
	failureLister
	Check(ctx context.Context) error
	AddDismissals(ctx context.Context, dismissals []store.Dismissal) error
	DeleteFailures(ctx context.Context, positions []store.Position) error
}

// Dismiss clears the selected entries of failed, as Retry selects them, and counts them. Each leaves a record
// of who did it first, so Dismiss can be interrupted and repeated. The count holds also with an error.
func Dismiss(ctx context.Context, s DismissStore, query store.FailedQuery, by string) (count int, _ error) {
	if err := s.Check(ctx); err != nil {
		return 0, err
	}
	err := eachWorkset(ctx, s, query, func(set *workset) error {
		dismissals, positions := make([]store.Dismissal, len(set.items)), make([]store.Position, len(set.items))
		for i := range set.items {
			f := &set.items[i].Failure
			positions[i] = f.Position
			dismissals[i] = store.Dismissal{
				Position: f.Position.Identity(f.Content()), Tenant: f.Tenant, ID: f.ID, Topic: f.Topic, Client: f.Client,
				Reason: f.Reason, ReceivedAt: f.ReceivedAt, By: by, At: time.Now(),
			}
		}
		if err := s.AddDismissals(ctx, dismissals); err != nil {
			return err
		}
		if err := s.DeleteFailures(ctx, positions); err != nil {
			return err
		}
		count += len(positions)
		return nil
	})
	return count, err
}

// failureStore is what it takes to add entries to failed.
type failureStore interface {
	AddFailures(ctx context.Context, failures []store.Failure) error
	LookupDismissals(ctx context.Context, positions []store.Position, visit func(store.Dismissal)) error
}

// addFailures leaves out what has been dismissed, so that a replay does not bring it back. It returns the rest.
func addFailures(ctx context.Context, s failureStore, failures []store.Failure) ([]store.Failure, error) {
	isDismissed, err := findDismissed(ctx, s, failures)
	if err != nil {
		return nil, err
	}
	failures = slices.DeleteFunc(failures, isDismissed)
	return failures, s.AddFailures(ctx, failures)
}

func findDismissed(ctx context.Context, s failureStore, failures []store.Failure) (isDismissed func(store.Failure) bool, _ error) {
	identities := make([]store.Position, len(failures))
	for i := range failures {
		identities[i] = failures[i].Position.Identity(failures[i].Content())
	}
	dismissed := map[store.Position]bool{}
	err := s.LookupDismissals(ctx, identities, func(d store.Dismissal) { dismissed[d.Position] = true })
	return func(f store.Failure) bool { return len(dismissed) > 0 && dismissed[f.Position.Identity(f.Content())] }, err
}

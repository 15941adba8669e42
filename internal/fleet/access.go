package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
)

// Access ties a copy of the revocations and credentials to the brokers. The copy is a command's
// file, or access.New() for a process that only mirrors them. Read it after Fetch.
type Access struct {
	*access.Registry
	fleet *Fleet
}

// Reach is what each broker made of a request.
type Reach []Answer[struct{}]

// Access is safe for concurrent use.
func (f *Fleet) Access(registry *access.Registry) Access { return Access{registry, f} }

// Fetch brings the copy up to date. Where nothing has changed, it costs each broker one small request.
func (a Access) Fetch(ctx context.Context) Reach { return a.exchange(ctx, admin.Exchange.Fetch) }

// Sync is Fetch, and also sends each broker what only the copy has.
func (a Access) Sync(ctx context.Context) Reach { return a.exchange(ctx, admin.Exchange.Sync) }

// Send gives every broker the records, as Change makes them. The copy gets them with the next Fetch,
// so a change that reached no broker has not happened.
func (a Access) Send(ctx context.Context, records access.Records) Reach {
	return a.exchange(ctx, func(e admin.Exchange, ctx context.Context) error { return e.Send(ctx, records) })
}

func (a Access) exchange(ctx context.Context, act func(admin.Exchange, context.Context) error) Reach {
	return askAll(a.fleet, func(m member) (none struct{}, err error) {
		if _, err := m.status(ctx); err != nil {
			return none, err
		}
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		return none, m.explain(act(admin.Exchange{Client: m.client, Broker: m.name, Registry: a.Registry, Merge: a.Merge}, ctx))
	})
}

// Any reports whether at least one broker did as asked. The others learn a change from that one.
func (r Reach) Any() bool {
	return slices.ContainsFunc(r, func(a Answer[struct{}]) bool { return a.Err == nil })
}

// Missed names the brokers that did not, each with its cause. It is nil if all did.
func (r Reach) Missed() error { return failures(r) }

// Err is nil if any broker did as asked.
func (r Reach) Err() error {
	switch {
	case r.Any():
		return nil
	case len(r) == 0:
		return errors.New("the configuration has no broker of Holdfast's own")
	default:
		return fmt.Errorf("no broker was reached: %w", r.Missed())
	}
}

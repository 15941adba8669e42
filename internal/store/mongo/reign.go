package mongo

import (
	"context"
	"errors"
	"sync"

	"go.mongodb.org/mongo-driver/v2/event"
)

var errNewPrimary = errors.New("another member has become MongoDB's primary, and the call was to the old one")

// reign ends the calls that hang on a silent primary once there is another. The driver takes 10 s to give up on it.
type reign struct {
	mu      sync.Mutex
	primary string
	// known is false during an election, when a new call waits for the next primary.
	known   bool
	lasting context.Context
	end     context.CancelFunc
}

func (r *reign) observe(change *event.TopologyDescriptionChangedEvent) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.known = false
	for _, server := range change.NewDescription.Servers {
		if server.Kind != "RSPrimary" {
			continue
		}
		if r.known = true; server.Addr.String() != r.primary {
			if r.end != nil {
				r.end()
			}
			r.primary = server.Addr.String()
			r.lasting, r.end = context.WithCancel(context.Background())
		}
	}
}

// during runs a call that can be repeated.
func (r *reign) during(ctx context.Context, call func(context.Context) error) error {
	r.mu.Lock()
	lasting, known := r.lasting, r.known
	r.mu.Unlock()
	if !known {
		return call(ctx)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(lasting, func() { cancel(errNewPrimary) })()
	err := call(ctx)
	if err != nil && errors.Is(context.Cause(ctx), errNewPrimary) {
		return errNewPrimary
	}
	return err
}

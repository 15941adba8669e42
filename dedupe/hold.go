package dedupe

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// hold renews a lease while its batch is worked on.
type hold struct {
	worker *Worker
	lease  *store.Lease
	// work is the context of the calls. The end of the hold does not cancel one, because that
	// closes its connection to MongoDB.
	work context.Context
	// ctx ends with the hold, or when the lease is lost.
	ctx    context.Context
	cancel context.CancelCauseFunc
	// renewed is when the last successful renewal was asked for, so it errs on the safe side.
	renewed  moment
	renewing sync.WaitGroup
}

// leaseTerm leaves room for a late answer, a pause and a late renewal. Otherwise a slow database
// would have heartbeat split sound batches, and in the end give up on their messages.
func (w *Worker) leaseTerm() time.Duration { return w.pace.Allow(4, w.term) }

func (w *Worker) hold(ctx context.Context, lease *store.Lease, claimedAt time.Time) *hold {
	h := &hold{worker: w, lease: lease, work: ctx}
	h.ctx, h.cancel = context.WithCancelCause(ctx)
	h.renewed.set(claimedAt)
	h.renewing.Go(func() {
		for store.Sleep(h.ctx, w.term/4) {
			_ = h.renew() // confirm finds out if this keeps failing
		}
	})
	return h
}

func (h *hold) renew() error {
	asked, began := time.Now(), h.worker.awake.read()
	err := h.worker.store.Renew(h.work, h.lease, h.worker.leaseTerm())
	if err == nil {
		h.renewed.set(asked)
		h.worker.pace.Note(h.worker.awake.read() - began)
	} else if errors.Is(err, store.ErrLeaseLost) {
		h.cancel(err)
	}
	return err
}

// confirm comes before each write, so that a worker that was paused beyond its lease finds out
// first. A write that slips through is a copy, which the keys turn away.
func (h *hold) confirm() error {
	if h.renewed.within(h.worker.term) {
		return context.Cause(h.ctx)
	}
	return h.renew()
}

// end stops renewing, and reports whether the lease is known to be lost.
func (h *hold) end() (lost bool) {
	h.cancel(nil)
	h.renewing.Wait()
	return errors.Is(context.Cause(h.ctx), store.ErrLeaseLost)
}

package group

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// EntriesInStep is the most entries that one call changes for a request, so that a renewal stays short.
const EntriesInStep = 2000

// carryOut goes through the new requests in order, as far as one renewal allows. It can be repeated, because a
// request means only the entries that are older than itself.
func (c *coordinator) carryOut(ctx context.Context, r *record, requests []store.GroupRequest, now time.Time) (err error) {
	for _, request := range requests {
		if !request.At.After(r.RequestsThrough) {
			continue
		}
		changed := 0
		switch request.Kind {
		case store.RequestRetry:
			changed, err = c.Backend.MakeDue(ctx, r.Marks, request)
		case store.RequestDismiss:
			changed, err = c.Backend.Dismiss(ctx, r.Marks, request)
		case store.RequestReset:
			err = c.reset(ctx, r, request, now)
		default:
			c.Logger.Warn("passing over a request that this release does not know; upgrade this program, and repeat it", "kind", request.Kind)
		}
		if err != nil || changed == EntriesInStep {
			return err
		}
		r.RequestsThrough = request.At
	}
	return nil
}

// reset is not repeated for a record that has been restored from before it. That restore may be meant to undo it.
func (c *coordinator) reset(ctx context.Context, r *record, request store.GroupRequest, now time.Time) error {
	reported, err := c.Backend.LastReport(ctx)
	if err != nil || !request.At.After(reported.RequestsThrough) {
		return err
	}
	r.reset(request, now)
	if len(r.Members) == 0 {
		r.Selection = c.Selection
	}
	return nil
}

package admin

import (
	"context"
	"net/http"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
)

// The routes for dispatch. A broker without commands answers each with 409.
const (
	PathCommandState = "/v1/commands/state"     // GET: handover.State
	PathListeners    = "/v1/commands/listeners" // POST handover.Watch: handover.Changes
	PathOffers       = "/v1/commands/offers"    // POST handover.Batch: handover.Receipt
	PathReportAll    = "/v1/devices/report"     // POST: handover.State
)

// CommandState says which commands are still on their way from the broker.
func (c *Client) CommandState(ctx context.Context) (handover.State, error) {
	return call[handover.State](ctx, c, http.MethodGet, PathCommandState, nil)
}

// Listeners waits up to handover.LongestWait for a change.
func (c *Client) Listeners(ctx context.Context, watch handover.Watch) (handover.Changes, error) {
	return post[handover.Changes](ctx, c, PathListeners, watch)
}

// Offer hands commands over. Listeners tells what becomes of them.
func (c *Client) Offer(ctx context.Context, batch handover.Batch) (handover.Receipt, error) {
	return post[handover.Receipt](ctx, c, PathOffers, batch)
}

// ReportAll has the broker report each connected device again.
func (c *Client) ReportAll(ctx context.Context) (handover.State, error) {
	return call[handover.State](ctx, c, http.MethodPost, PathReportAll, nil)
}

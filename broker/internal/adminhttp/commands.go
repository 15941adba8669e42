package adminhttp

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
)

// maxOffersBytes fits any batch, since JSON takes at most six bytes for one of a text.
const maxOffersBytes = 7 * handover.MaxBatchBytes

// forDispatch is not logged: its requests are frequent, and hold users' payloads.
var forDispatch = audience{includes: rights.Identity.IsAdmin, roles: "admin"}

func (s *server) addCommandRoutes() {
	route(s, "GET "+admin.PathCommandState, forDispatch, readNothing, s.consultState((*hub.Hub).CommandState))
	route(s, "POST "+admin.PathReportAll, forDispatch, readNothing, s.consultState((*hub.Hub).ReportAll))
	route(s, "POST "+admin.PathListeners, forDispatch, readBody[handover.Watch], s.watchListeners)
	routeUpTo(s, maxOffersBytes, "POST "+admin.PathOffers, forDispatch, readBody[handover.Batch], s.offer)
}

func (s *server) consultState(ask func(*hub.Hub) (handover.State, error)) action[struct{}, handover.State] {
	return withoutInput(func(ctx context.Context) (handover.State, error) { return events.Consult(ctx, s.Queue, ask) })
}

func (s *server) offer(ctx context.Context, batch handover.Batch, _ string) (handover.Receipt, error) {
	return events.Consult(ctx, s.Queue, func(h *hub.Hub) (handover.Receipt, error) { return h.Offer(batch) })
}

// watchListeners waits outside the loop, and then asks again, so that the answer's time is that of its content.
func (s *server) watchListeners(ctx context.Context, watch handover.Watch, _ string) (handover.Changes, error) {
	var changed <-chan struct{}
	ask := func(h *hub.Hub) (changes handover.Changes, err error) {
		changes, changed, err = h.Listeners(watch)
		return changes, err
	}
	changes, err := events.Consult(ctx, s.Queue, ask)
	if err != nil || changed == nil {
		return changes, err
	}
	select {
	case <-changed:
	case <-time.After(handover.LongestWait):
	case <-s.stopped.Done():
		return handover.Changes{}, events.ErrStopped
	case <-ctx.Done():
		return handover.Changes{}, ctx.Err()
	}
	return events.Consult(ctx, s.Queue, ask)
}

package ingest

import (
	"context"
	"maps"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Intake stores the batches of the built-in routes, in place of the inbox.
type Intake interface {
	// Take returns nil once the batch is durable, and can be repeated.
	Take(ctx context.Context, batch *store.Batch, settings command.Settings) error
}

// SetCommands replaces Options.Commands, also while the worker runs. Their routes come and go as in SetRoutes.
func (w *Worker) SetCommands(settings command.Settings) error {
	w.changing.Lock()
	defer w.changing.Unlock()
	if settings == w.options.Commands {
		return nil
	}
	options := w.options
	options.Commands = settings
	return w.apply(options)
}

// routesOn returns the routes to read from a broker. Another maker's cannot say who published a command, or keep
// it from a device's session, so it gets no built-in route.
func (o *Options) routesOn(broker Broker) map[string]config.Route {
	routes := o.Commands.Routes()
	if broker.External || routes == nil {
		return o.Routes
	}
	maps.Copy(routes, o.Routes)
	return routes
}

// save returns nil once the batch is durable.
func (w *Worker) save(ctx context.Context, batch *store.Batch) error {
	if config.IsBuiltInRoute(batch.Route) {
		return w.intake.Take(ctx, batch, *w.commands.Load())
	}
	return w.database.Enqueue(ctx, *batch)
}

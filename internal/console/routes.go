package console

import (
	"context"
	"net/http"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	apiPrefix = "/api/v1/"
	// viewTimeout ends a search that has no index to go by.
	viewTimeout = 30 * time.Second
)

func (c *Console) routes() http.Handler {
	routes := http.NewServeMux()
	routeAssets(routes)
	c.routeLogin(routes)
	a := api{c, routes}

	view(a, "status", c.status)
	view(a, "drops", c.drops)
	view(a, "drops/summary", c.dropSummary)
	view(a, "drops/top", c.topDrops)
	view(a, "traffic", c.traffic)
	view(a, "sessions", c.listSessions)
	view(a, "channels", c.channels)
	view(a, "credentials", c.credentials)
	view(a, "revocations", c.revocations)
	view(a, "messages", c.messages)
	view(a, "failed", c.failed)
	view(a, "processors", c.processors)
	devices := &devicesAPI{store: c.Store, brokers: c.Fleet, currentConfig: c.currentConfig}
	view(a, "devices", devices.listDevices)
	view(a, "device", devices.device)
	view(a, "device/sessions", devices.deviceSessions)
	view(a, "device/messages", devices.deviceMessages)
	view(a, "commands", devices.commands)
	view(a, "command", devices.command)
	view(a, "trace", c.trace)
	view(a, "audit", c.lastAudit)

	// An audit only reads.
	action(a, "audit", config.RoleViewer, readBody[auditRequest], c.startAudit)
	action(a, "audit/stop", config.RoleAdmin, readBody[struct{}], c.stopAudit)
	action(a, "sessions/disconnect", config.RoleAdmin, readBody[disconnectRequest], c.disconnect)
	action(a, "seek", config.RoleAdmin, readBody[seekRequest], c.seek)
	action(a, "failed/retry", config.RoleAdmin, c.readSelection, c.retry)
	action(a, "failed/dismiss", config.RoleAdmin, c.readSelection, c.dismiss)
	action(a, "processors/retry", config.RoleAdmin, readBody[groupRequest], c.askGroup(store.RequestRetry))
	action(a, "processors/dismiss", config.RoleAdmin, readBody[groupRequest], c.askGroup(store.RequestDismiss))
	action(a, "commands/send", config.RoleAdmin, readSend, devices.sendCommand)
	action(a, "commands/cancel", config.RoleAdmin, readBody[cancelRequest], devices.cancelCommand)
	action(a, "credentials/add", config.RoleAdmin, readBody[credentialRequest], c.addCredential)
	action(a, "credentials/change", config.RoleAdmin, readBody[credentialRequest], c.changeCredential)
	action(a, "credentials/remove", config.RoleAdmin, readBody[removalRequest], c.removeCredential)

	routes.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, refuse(http.StatusNotFound, "the API has no %s %.100q; docs/console.md lists its routes", r.Method, r.URL.Path))
	})
	return routes
}

// api is the JSON API while its routes are added.
type api struct {
	*Console
	routes *http.ServeMux
}

// view serves a GET to every user.
func view[A any](a api, path string, show func(context.Context, *filters) (A, error)) {
	a.routes.HandleFunc("GET "+apiPrefix+path, func(w http.ResponseWriter, r *http.Request) {
		if _, err := a.identify(r); err != nil {
			fail(w, err)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), viewTimeout)
		defer cancel()
		answer, err := show(ctx, filtersOf(r))
		respond(w, answer, err)
	})
}

// action serves a POST to administrators and to role, and logs it. Its request must have no secret
// in it, or be a slog.LogValuer.
func action[Q, A any](a api, path, role string, read func(*http.Request) (Q, error), act func(context.Context, Q) (A, error)) {
	a.routes.HandleFunc("POST "+apiPrefix+path, func(w http.ResponseWriter, r *http.Request) {
		who, err := a.identify(r)
		if err == nil && who.role != config.RoleAdmin && who.role != role {
			err = refuse(http.StatusForbidden, "a viewer changes nothing; log in as a user with the role admin")
		}
		var asked Q
		if err == nil {
			asked, err = read(r)
		}
		if err != nil {
			fail(w, err)
			return
		}
		answer, err := act(admin.ForUser(r.Context(), who.name), asked)
		a.Logger.Info("console action", "by", who.name, "address", r.RemoteAddr, "request", path, "asked", asked, "done", err == nil)
		respond(w, answer, err)
	})
}

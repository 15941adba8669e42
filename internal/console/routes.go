package console

import (
	"net/http"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// routes returns all that the console serves.
func (c *Console) routes() api {
	a := newAPI(c)
	routeAssets(a.mux)
	c.routeLogin(a)
	routeOpenAPI(a)
	messages := newMessagesAPI(c)
	devices := &devicesAPI{store: c.Store, brokers: c.Fleet, currentConfig: c.currentConfig}

	// Each of these must keep to the filter tenant, which is how a tenant's own user is confined.
	shared := a.alsoForTenants()
	search(shared, "messages", messages.list)
	stream(shared, "messages/follow", followBound, messages.follow)
	stream(shared, "messages/export", exportBound, messages.export)
	search(shared, "messages/export/link", messages.exportLink(a.tickets))
	search(shared, "failed", messages.failed)
	search(shared, "failed/count", messages.countFailed)
	search(shared, "drops", c.drops)
	search(shared, "drops/summary", c.dropSummary)
	search(shared, "drops/top", c.topDrops)
	search(shared, "devices", devices.listDevices)
	view(shared, "device", devices.device)
	search(shared, "device/messages", messages.ofDevice)
	search(shared, "commands", devices.commands)
	view(shared, "command", devices.command)
	routeCharts(a)

	view(a, "status", c.status)
	view(a, "traffic", c.traffic)
	view(a, "sessions", c.listSessions)
	view(a, "device/sessions", devices.deviceSessions)
	view(a, "channels", c.channels)
	view(a, "credentials", c.credentials)
	view(a, "revocations", c.revocations)
	view(a, "processors", c.processors)
	search(a, "trace", c.trace)
	view(a, "audit", c.lastAudit)

	// An audit only reads.
	action(a, "audit", config.RoleViewer, readBody[auditRequest], c.startAudit)
	action(a, "audit/stop", config.RoleAdmin, readBody[struct{}], c.stopAudit)
	action(a, "sessions/disconnect", config.RoleAdmin, readBody[disconnectRequest], c.disconnect)
	action(a, "seek", config.RoleAdmin, readBody[seekRequest], c.seek)
	action(a, "failed/retry", config.RoleAdmin, messages.readSelection, messages.retry)
	action(a, "failed/dismiss", config.RoleAdmin, messages.readSelection, messages.dismiss)
	action(a, "processors/retry", config.RoleAdmin, readBody[groupRequest], c.askGroup(store.RequestRetry))
	action(a, "processors/dismiss", config.RoleAdmin, readBody[groupRequest], c.askGroup(store.RequestDismiss))
	action(a, "commands/send", config.RoleAdmin, readSend, devices.sendCommand)
	action(a, "commands/cancel", config.RoleAdmin, readBody[cancelRequest], devices.cancelCommand)
	action(a, "credentials/add", config.RoleAdmin, readBody[credentialRequest], c.addCredential)
	action(a, "credentials/change", config.RoleAdmin, readBody[credentialRequest], c.changeCredential)
	action(a, "credentials/remove", config.RoleAdmin, readBody[removalRequest], c.removeCredential)

	a.mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		fail(w, refuse(http.StatusNotFound, "the API has no %s %.100q; %s lists its routes", r.Method, r.URL.Path, apiPrefix+pathOpenAPI))
	})
	return a
}

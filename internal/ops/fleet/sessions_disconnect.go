package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// refuse is the error of a change that is stopped before any broker is asked to make it.
func refuse(code int, format string, args ...any) error {
	return &admin.Refusal{Code: code, Cause: fmt.Sprintf(format, args...)}
}

// Disconnect ends the connections of one client, and returns their sessions. It does not guess between several
// that share a client ID.
func (f *Fleet) Disconnect(ctx context.Context, query model.SessionQuery) ([]Session, error) {
	found, unreached := f.Sessions(ctx, query)
	found = slices.DeleteFunc(found, func(s Session) bool { return s.ClientID != query.ClientID })
	if len(found) == 0 {
		return nil, cmp.Or(unreached, refuse(http.StatusNotFound, "%v", noSession(query)))
	}
	query.Tenant = tenantOf(found[0].Tenant)
	if i := slices.IndexFunc(found, func(s Session) bool { return s.Tenant != found[0].Tenant }); i >= 0 {
		return nil, refuse(http.StatusConflict, "the tenants %s and %s both have this client ID; choose one with --tenant", query.Tenant, tenantOf(found[i].Tenant))
	}
	found = slices.DeleteFunc(found, func(s Session) bool { return !s.Connected })
	if len(found) == 0 {
		return nil, unreached
	}
	query.Name = found[0].Name
	if i := slices.IndexFunc(found, func(s Session) bool { return s.Name != query.Name }); i >= 0 {
		return nil, refuse(http.StatusConflict, "the names %q and %q are both connected with this client ID; choose one with --name", query.Name, found[i].Name)
	}
	answers := request(ctx, f, func(ctx context.Context, c *admin.Client) ([]model.Session, error) { return disconnect(ctx, c, query) })
	var ended []Session
	for _, answer := range answers {
		for _, session := range answer.Value {
			ended = append(ended, Session{Broker: answer.Broker, Session: session})
		}
	}
	return ended, failures(answers)
}

func tenantOf(tenant string) string { return cmp.Or(tenant, model.AnonymousTenant) }

func disconnect(ctx context.Context, c *admin.Client, query model.SessionQuery) ([]model.Session, error) {
	ended, err := c.Disconnect(ctx, query)
	// A broker of an earlier release refuses a name, and finds no one in the anonymous tenant.
	if isUnreadable(err) || err == nil && len(ended) == 0 && query.Tenant == model.AnonymousTenant {
		return disconnectIfAlone(ctx, c, query)
	}
	return ended, err
}

// isUnreadable reports whether a broker has refused a request for a field that it does not know.
func isUnreadable(err error) bool {
	refusal, ok := errors.AsType[*admin.Refusal](err)
	return ok && refusal.Code == http.StatusBadRequest
}

// disconnectIfAlone goes by the client ID, unless that would take another client too.
func disconnectIfAlone(ctx context.Context, c *admin.Client, query model.SessionQuery) ([]model.Session, error) {
	wider := model.SessionQuery{Tenant: earlierTenant(query.Tenant), ClientID: query.ClientID}
	sessions, err := c.Sessions(ctx, wider)
	sessions = slices.DeleteFunc(sessions, func(s model.Session) bool { return !s.Connected })
	isMeant := func(s model.Session) bool { return tenantOf(s.Tenant) == query.Tenant && s.Name == query.Name }
	if err != nil || !slices.ContainsFunc(sessions, isMeant) {
		return nil, err
	}
	if len(sessions) > 1 {
		return nil, refuse(http.StatusConflict, "its release cannot disconnect one of several clients that share a client ID; upgrade it")
	}
	wider.Tenant = sessions[0].Tenant
	return c.Disconnect(ctx, wider)
}

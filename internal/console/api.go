package console

import (
	"context"
	"net/http"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const (
	apiPrefix = "/api/v1/"
	// viewTimeout ends a search that has no index to go by.
	viewTimeout = 30 * time.Second
)

// api is the JSON API while its routes are added.
type api struct {
	*Console
	mux *http.ServeMux
	// served has each route's method and path, and whether a tenant's own user may call it.
	served     map[string]bool
	forTenants bool
	searches   *slots
	tickets    tickets
}

func newAPI(c *Console) api {
	return api{Console: c, mux: http.NewServeMux(), served: map[string]bool{}, searches: newSlots(searchBound), tickets: newTickets()}
}

// alsoForTenants returns the API for routes that a tenant's own user may call.
func (a api) alsoForTenants() api {
	a.forTenants = true
	return a
}

func (a api) handle(method, path string, handler http.HandlerFunc) {
	a.served[method+" "+path] = a.forTenants
	a.mux.HandleFunc(method+" "+apiPrefix+path, handler)
}

// admit checks who asks, and returns the filters that apply to them.
func (a api) admit(r *http.Request) (*filters, error) {
	who, err := a.identify(r)
	if err != nil {
		return nil, err
	}
	f := filtersOf(r)
	f.who, f.key = who.user, r.Header.Get(keyHeader)
	if who.tenant != "" && !a.forTenants {
		return nil, errNotForTenants
	}
	return f, f.confine()
}

// view serves a GET.
func view[A any](a api, path string, show func(context.Context, *filters) (A, error)) {
	a.handle(http.MethodGet, path, func(w http.ResponseWriter, r *http.Request) {
		f, err := a.admit(r)
		if err != nil {
			fail(w, err)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), viewTimeout)
		defer cancel()
		answer, err := show(ctx, f)
		withholdProblems(f.who, &answer)
		respond(w, answer, f.who.mayKnow(err))
	})
}

// search is view for an answer that can cost the database or the brokers much, and so waits its turn.
func search[A any](a api, path string, show func(context.Context, *filters) (A, error)) {
	view(a, path, func(ctx context.Context, f *filters) (none A, _ error) {
		release, err := a.searches.await(ctx, f.who)
		if err != nil {
			return none, err
		}
		defer release()
		return show(ctx, f)
	})
}

// action serves a POST to administrators and to role, and logs it. Its request must have no secret
// in it, or be a slog.LogValuer.
func action[Q, A any](a api, path, role string, read func(*http.Request) (Q, error), act func(context.Context, Q) (A, error)) {
	a.handle(http.MethodPost, path, func(w http.ResponseWriter, r *http.Request) {
		who, err := a.identify(r)
		switch {
		case err != nil:
		case who.tenant != "":
			err = errNotForTenants
		case who.role != config.RoleAdmin && who.role != role:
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

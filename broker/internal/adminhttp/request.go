package adminhttp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/fxamacker/cbor/v2"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
)

const maxRequestBytes = 4 << 20

// audience is who may call a route.
type audience struct {
	includes func(rights.Identity) bool
	roles    string
	// logged writes each request to the log, so a request must hold no secret, or be a slog.LogValuer.
	logged bool
}

var (
	forAdmins          = audience{rights.Identity.IsAdmin, "admin", true}
	forViewers         = audience{rights.Identity.IsViewer, "admin or viewer", false}
	forViewersAndPeers = audience{func(id rights.Identity) bool { return id.IsViewer() || id.IsPeer() }, "admin or viewer", false}
	// These requests hold password hashes, so they are not logged. A merge logs its own changes.
	forAdminsAndPeers = audience{func(id rights.Identity) bool { return id.IsAdmin() || id.IsPeer() }, "admin or broker", false}
)

// action answers one request. by names the caller, for logs and records.
type action[Q, A any] func(ctx context.Context, asked Q, by string) (A, error)

// route serves one pattern of the admin API.
func route[Q, A any](s *server, pattern string, allowed audience, read func(*http.Request) (Q, error), act action[Q, A]) {
	routeUpTo(s, maxRequestBytes, pattern, allowed, read, act)
}

// routeUpTo is route for requests of up to maxBytes.
func routeUpTo[Q, A any](s *server, maxBytes int64, pattern string, allowed audience, read func(*http.Request) (Q, error), act action[Q, A]) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		who, isAllowed := s.authorize(w, r, allowed)
		if !isAllowed {
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBytes)
		asked, err := read(r)
		if err != nil {
			respond(w, http.StatusBadRequest, admin.Problem{Error: "cannot read the request: " + err.Error()})
			return
		}
		by := who.Name
		if user, _ := url.QueryUnescape(r.Header.Get(admin.HeaderUser)); user != "" {
			by = fmt.Sprintf("%s for %.128s", by, user)
		}
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		result, err := act(ctx, asked, by)
		if allowed.logged {
			s.Logger.Info("admin change", "by", by, "address", r.RemoteAddr, "request", pattern, "asked", asked, "done", err == nil)
		}
		if err != nil {
			respond(w, statusOf(err), admin.Problem{Error: err.Error()})
		} else {
			respond(w, http.StatusOK, result)
		}
	})
}

// authorize answers the request itself if it is not allowed.
func (s *server) authorize(w http.ResponseWriter, r *http.Request, allowed audience) (who rights.Identity, isAllowed bool) {
	who, err := s.Identify(r.TLS)
	if err == nil && !allowed.includes(who) {
		err = fmt.Errorf("%s of tenant %s has the role %s", who.Name, who.Tenant, who.Role)
	}
	if err != nil {
		s.Logger.Warn("refused an admin request", "request", r.Pattern, "address", r.RemoteAddr, "cause", err)
		respond(w, http.StatusForbidden, admin.Problem{Error: "this needs a valid certificate with the tenant system and the role " + allowed.roles})
	}
	return who, err == nil
}

func statusOf(err error) int {
	switch {
	case errors.Is(err, events.ErrStopped), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	case errors.As(err, new(hub.NotFoundError)):
		return http.StatusNotFound
	default:
		return http.StatusConflict
	}
}

// inLoop makes an action of a function that needs the hub.
func inLoop[Q, A any](s *server, act func(*hub.Hub, Q, string) (A, error)) action[Q, A] {
	return func(ctx context.Context, asked Q, by string) (A, error) {
		return events.Ask(ctx, s.Queue, func(h *hub.Hub) (A, error) { return act(h, asked, by) })
	}
}

// viewInLoop makes an action of a function that only describes the hub.
func viewInLoop[A any](s *server, view func(*hub.Hub) A) action[struct{}, A] {
	return inLoop(s, func(h *hub.Hub, _ struct{}, _ string) (A, error) { return view(h), nil })
}

// withoutInput makes an action of a function that needs neither the request nor the caller's name.
func withoutInput[A any](act func(context.Context) (A, error)) action[struct{}, A] {
	return func(ctx context.Context, _ struct{}, _ string) (A, error) { return act(ctx) }
}

func respond[A any](w http.ResponseWriter, code int, body A) {
	if send, streams := any(body).(stream); streams {
		send(w)
		return
	}
	if _, binary := any(body).(admin.Binary); binary {
		w.Header().Set("Content-Type", admin.ContentTypeCBOR)
		w.WriteHeader(code)
		_ = cbor.NewEncoder(w).Encode(body) // it fails only if the caller has gone
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // it fails only if the caller has gone
}

func readNothing(*http.Request) (struct{}, error) { return struct{}{}, nil }

func readBody[Q any](r *http.Request) (asked Q, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&asked)
	return asked, err
}

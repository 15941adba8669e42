package broker

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/session"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
)

const (
	maxRequestBytes = 256 << 10
	adminTimeout    = 30 * time.Second
)

func (b *Broker) serveAdmin() {
	routes := http.NewServeMux()
	routes.Handle("GET "+admin.PathStatus, handle(b, readNothing, b.status))
	routes.Handle("GET "+admin.PathChannels, handle(b, readQuery, listChannels))
	routes.Handle("GET "+admin.PathSessions, handle(b, readQuery, listSessions))
	routes.Handle("POST "+admin.PathDisconnect, handle(b, readBody[admin.SessionQuery], (*session.Hub).Disconnect))
	routes.Handle("POST "+admin.PathSeek, handle(b, readBody[admin.SeekRequest], (*session.Hub).Seek))
	server := &http.Server{
		Handler: routes, ReadTimeout: adminTimeout, WriteTimeout: adminTimeout, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(b.options.Logger.Handler(), slog.LevelDebug),
	}
	if err := server.Serve(tls.NewListener(b.adminPort, b.options.TLS)); !errors.Is(err, net.ErrClosed) {
		b.options.Logger.Error("the admin API has stopped", "error", err)
	}
	_ = server.Close()
}

type (
	question interface {
		struct{} | admin.SessionQuery | admin.SeekRequest
	}
	answer interface {
		admin.Problem | admin.Status | admin.SeekResult | []admin.ChannelStatus | []admin.Session
	}
)

// handle serves one route to administrators. act runs in the loop, and learns who asks.
func handle[Q question, A answer](b *Broker, read func(*http.Request) (Q, error), act func(*session.Hub, Q, string) (A, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		who, err := identify(r.TLS)
		if err != nil || !who.IsAdmin() {
			respond(w, http.StatusForbidden, admin.Problem{Error: "the admin API needs a certificate with the tenant system and the role admin"})
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxRequestBytes)
		asked, err := read(r)
		if err != nil {
			respond(w, http.StatusBadRequest, admin.Problem{Error: "cannot read the request: " + err.Error()})
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), adminTimeout)
		defer cancel()
		var result A
		var refusal error
		switch err := b.call(ctx, func(h *session.Hub) { result, refusal = act(h, asked, who.Name) }); {
		case err != nil:
			respond(w, http.StatusServiceUnavailable, admin.Problem{Error: err.Error()})
		case errors.As(refusal, new(session.NotFoundError)):
			respond(w, http.StatusNotFound, admin.Problem{Error: refusal.Error()})
		case refusal != nil:
			respond(w, http.StatusConflict, admin.Problem{Error: refusal.Error()})
		default:
			respond(w, http.StatusOK, result)
		}
	}
}

func respond[A answer](w http.ResponseWriter, code int, body A) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the caller has gone
}

func readNothing(*http.Request) (struct{}, error) { return struct{}{}, nil }

func readQuery(r *http.Request) (query admin.SessionQuery, err error) {
	query.Tenant, query.ClientID = r.FormValue("tenant"), r.FormValue("client")
	if limit := r.FormValue("limit"); limit != "" {
		if query.Limit, err = strconv.Atoi(limit); err != nil || query.Limit < 0 {
			return query, fmt.Errorf("the limit %.20q is no number from 0 on", limit)
		}
	}
	return query, nil
}

func readBody[Q question](r *http.Request) (asked Q, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&asked)
	return asked, err
}

func (b *Broker) status(h *session.Hub, _ struct{}, _ string) (admin.Status, error) {
	status := h.Status()
	status.Broker, status.StartedAt = b.options.Name, b.startedAt
	return status, nil
}

func listChannels(h *session.Hub, query admin.SessionQuery, _ string) ([]admin.ChannelStatus, error) {
	return h.Channels(query.Limit), nil
}

func listSessions(h *session.Hub, query admin.SessionQuery, _ string) ([]admin.Session, error) {
	return h.Sessions(query), nil
}

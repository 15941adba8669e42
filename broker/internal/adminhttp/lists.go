package adminhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
)

func readLimit(r *http.Request) (int, error) {
	text := r.FormValue("limit")
	if text == "" {
		return 0, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 0 {
		return 0, fmt.Errorf("the limit %.20q is no number from 0 on", text)
	}
	return limit, nil
}

func readSessionQuery(r *http.Request) (model.SessionQuery, error) {
	limit, err := readLimit(r)
	return model.SessionQuery{Tenant: r.FormValue("tenant"), ClientID: r.FormValue("client"), Name: r.FormValue("name"), Limit: limit}, err
}

func listChannels(h *hub.Hub, query model.SessionQuery, _ string) ([]model.ChannelStatus, error) {
	return h.Channels(query.Limit), nil
}

func listSessions(h *hub.Hub, query model.SessionQuery, _ string) ([]model.Session, error) {
	return h.Sessions(query), nil
}

func (s *server) loop(ctx context.Context) hub.InLoop {
	return func(run func(*hub.Hub)) error { return s.Queue.Call(ctx, run) }
}

func (s *server) channelPage(ctx context.Context, query model.ChannelPageQuery, _ string) (model.ChannelPage, error) {
	return s.lister.Channels(s.loop(ctx), query)
}

func (s *server) sessionPage(ctx context.Context, query model.SessionPageQuery, _ string) (model.SessionPage, error) {
	return s.lister.Sessions(s.loop(ctx), query)
}

func readTrafficQuery(r *http.Request) (traffic.Query, error) {
	limit, err := readLimit(r)
	return traffic.Query{Tenant: r.FormValue("tenant"), Search: r.FormValue("search"), After: r.FormValue("after"), Limit: limit}, err
}

// traffic sorts outside the loop.
func (s *server) traffic(ctx context.Context, query traffic.Query, _ string) (traffic.Report, error) {
	whole, err := events.Ask(ctx, s.Queue, func(h *hub.Hub) (traffic.Report, error) { return h.Traffic(), nil })
	page, _ := whole.Cut(query)
	return page, err
}

type dropsQuery struct {
	since ledger.Mark
	walk  model.Walk
}

func readDropsQuery(r *http.Request) (query dropsQuery, _ error) {
	var walk uint64
	for name, number := range map[string]*uint64{"run": &query.since.Run, "revision": &query.since.Revision, "walk": &walk} {
		var err error
		if text := r.FormValue(name); text != "" {
			*number, err = strconv.ParseUint(text, 10, 64)
			if err != nil {
				return query, errors.New("the " + name + " is no number from 0 on")
			}
		}
	}
	query.walk = model.Walk{ID: int64(walk), Resumes: r.FormValue("resumes") == "true"}
	return query, nil
}

func (s *server) listDrops(_ context.Context, query dropsQuery, _ string) (admin.DropChanges, error) {
	return admin.DropChanges{Changes: s.Ledger.Changes(query.since, query.walk)}, nil
}

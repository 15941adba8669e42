package adminhttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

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

// readNumber returns zero for a parameter that is absent.
func readNumber(r *http.Request, name string) (uint64, error) {
	number, err := strconv.ParseUint(cmp.Or(r.FormValue(name), "0"), 10, 64)
	if err != nil {
		return 0, errors.New("the " + name + " is no number from 0 on")
	}
	return number, nil
}

func readWalk(r *http.Request) (model.Walk, error) {
	id, err := readNumber(r, "walk")
	return model.Walk{ID: int64(id), Resumes: r.FormValue("resumes") == "true"}, err
}

func readTrafficQuery(r *http.Request) (traffic.Query, error) {
	walk, err := readWalk(r)
	return traffic.Query{Tenant: r.FormValue("tenant"), Walk: walk}, err
}

func (s *server) traffic(ctx context.Context, query traffic.Query, _ string) (traffic.Answer, error) {
	return s.lister.Traffic(s.loop(ctx), query)
}

type dropsQuery struct {
	since ledger.Mark
	walk  model.Walk
}

func readDropsQuery(r *http.Request) (dropsQuery, error) {
	run, badRun := readNumber(r, "run")
	revision, badRevision := readNumber(r, "revision")
	walk, badWalk := readWalk(r)
	return dropsQuery{ledger.Mark{Run: run, Revision: revision}, walk}, cmp.Or(badRun, badRevision, badWalk)
}

func (s *server) listDrops(_ context.Context, query dropsQuery, _ string) (admin.DropChanges, error) {
	return admin.DropChanges{Changes: s.Ledger.Changes(query.since, query.walk)}, nil
}

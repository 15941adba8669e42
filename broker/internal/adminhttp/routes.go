package adminhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
)

func (s *server) addRoutes() {
	route(s, "GET "+admin.PathStatus, forViewersAndPeers, readNothing, withoutInput(s.Status))
	route(s, "GET "+admin.PathChannels, forViewers, readSessionQuery, inLoop(s, listChannels))
	route(s, "GET "+admin.PathSessions, forViewers, readSessionQuery, inLoop(s, listSessions))
	route(s, "GET "+admin.PathDrops, forViewers, readMark, s.listDrops)
	route(s, "GET "+admin.PathTraffic, forViewers, readNothing, viewInLoop(s, (*hub.Hub).Traffic))
	route(s, "GET "+admin.PathPurges, forViewers, readNothing, viewInLoop(s, (*hub.Hub).Purges))
	route(s, "POST "+admin.PathPurges, forAdmins, readBody[[]purge.Purge], inLoop(s, (*hub.Hub).AddPurges))
	route(s, "GET "+admin.PathAccessDigest, forAdminsAndPeers, readNothing, withoutInput(s.accessDigest))
	route(s, "POST "+admin.PathAccessRead, forAdminsAndPeers, readBody[admin.AccessQuery], s.readAccess)
	route(s, "POST "+admin.PathAccessMerge, forAdminsAndPeers, readBody[access.Records], s.mergeAccess)
	route(s, "GET "+admin.PathLogs, forViewers, readPeriod, inLoop(s, listLogs))
	route(s, "GET "+admin.PathRecords, forViewers, readRouteQuery, s.routeRecords)
	route(s, "GET "+admin.PathSearch, forViewers, readSearch, s.searchRecords)
	if s.ReadOnly {
		return
	}
	s.addCommandRoutes()
	s.mux.HandleFunc("GET "+admin.PathLink, s.acceptLink)
	route(s, "POST "+admin.PathDisconnect, forAdmins, readBody[model.SessionQuery], inLoop(s, (*hub.Hub).Disconnect))
	route(s, "POST "+admin.PathRemove, forAdmins, readBody[model.Owner], inLoop(s, (*hub.Hub).RemoveSessions))
	route(s, "POST "+admin.PathSeek, forAdmins, readBody[model.SeekRequest], inLoop(s, (*hub.Hub).Seek))
	route(s, "POST "+admin.PathHold, forAdmins, readBody[model.Hold], inLoop(s, (*hub.Hub).Hold))
	route(s, "POST "+admin.PathReload, forAdmins, readNothing, withoutInput(s.Reload))
	route(s, "GET "+admin.PathDrain, forViewers, readNothing, viewInLoop(s, (*hub.Hub).Drain))
	route(s, "POST "+admin.PathDrain, forAdmins, readBody[model.DrainRequest], inLoop(s, (*hub.Hub).SetDrain))
	route(s, "POST "+admin.PathBackups, forAdmins, readBody[model.Backups], s.noteBackups)
	route(s, "POST "+admin.PathCheckpoint, forAdmins, readNothing, withoutInput(s.checkpoint))
}

func readSessionQuery(r *http.Request) (query model.SessionQuery, err error) {
	query.Tenant, query.ClientID, query.Name = r.FormValue("tenant"), r.FormValue("client"), r.FormValue("name")
	if limit := r.FormValue("limit"); limit != "" {
		query.Limit, err = strconv.Atoi(limit)
		if err != nil || query.Limit < 0 {
			return query, fmt.Errorf("the limit %.20q is no number from 0 on", limit)
		}
	}
	return query, nil
}

func listChannels(h *hub.Hub, query model.SessionQuery, _ string) ([]model.ChannelStatus, error) {
	return h.Channels(query.Limit), nil
}

func listSessions(h *hub.Hub, query model.SessionQuery, _ string) ([]model.Session, error) {
	return h.Sessions(query), nil
}

func readMark(r *http.Request) (mark ledger.Mark, _ error) {
	for name, number := range map[string]*uint64{"run": &mark.Run, "revision": &mark.Revision} {
		var err error
		if text := r.FormValue(name); text != "" {
			*number, err = strconv.ParseUint(text, 10, 64)
			if err != nil {
				return mark, errors.New("the " + name + " is no number from 0 on")
			}
		}
	}
	return mark, nil
}

func (s *server) listDrops(_ context.Context, since ledger.Mark, _ string) (admin.DropChanges, error) {
	return admin.DropChanges{Changes: s.Ledger.Changes(since)}, nil
}

func (s *server) accessDigest(context.Context) (admin.AccessDigest, error) {
	return admin.AccessDigest{Broker: s.Name, Digest: s.Access.Registry().Digest()}, nil
}

func (s *server) readAccess(_ context.Context, query admin.AccessQuery, _ string) (access.Records, error) {
	return s.Access.Registry().Buckets(query.Buckets)
}

func (s *server) mergeAccess(_ context.Context, records access.Records, by string) (admin.AccessMerged, error) {
	taken, err := s.Access.Merge(records, by)
	if errors.Is(err, access.ErrNotSaved) {
		return admin.AccessMerged{Taken: taken.Len(), Unsaved: err.Error()}, nil
	}
	return admin.AccessMerged{Taken: taken.Len()}, err
}

func (s *server) noteBackups(ctx context.Context, news model.Backups, _ string) (model.Backups, error) {
	return s.NoteBackups(ctx, news)
}

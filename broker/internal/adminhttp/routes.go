package adminhttp

import (
	"context"
	"errors"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
)

func (s *server) addRoutes() {
	route(s, "GET "+admin.PathStatus, forViewersAndPeers, readNothing, withoutInput(s.Status))
	route(s, "GET "+admin.PathChannels, forViewers, readSessionQuery, inLoop(s, listChannels))
	route(s, "GET "+admin.PathSessions, forViewers, readSessionQuery, inLoop(s, listSessions))
	route(s, "POST "+admin.PathChannelPage, forViewers, readBody[model.ChannelPageQuery], s.channelPage)
	route(s, "POST "+admin.PathSessionPage, forViewers, readBody[model.SessionPageQuery], s.sessionPage)
	route(s, "GET "+admin.PathDrops, forViewers, readDropsQuery, s.listDrops)
	route(s, "GET "+admin.PathTraffic, forViewers, readTrafficQuery, s.traffic)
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

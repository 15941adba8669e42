package backup

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
)

// Gaps are the spans between the backup and the oldest records that a surviving journal holds.
type Gaps struct{ Messages, Commands []string }

// Gaps names a journal's.
func (a *Archive) Gaps(ctx context.Context, journal fleet.Journal) (Gaps, error) {
	logs, err := replayedLogs(ctx, journal)
	if err != nil {
		return Gaps{}, err
	}
	return Gaps{
		Messages: a.gapsIn(ctx, journal, logs, func(channel string) bool { return channel != config.CommandsRoute }),
		Commands: a.gapsIn(ctx, journal, logs, func(channel string) bool { return channel == config.CommandsRoute }),
	}, nil
}

func (a *Archive) gapsIn(ctx context.Context, journal fleet.Journal, logs []model.Log, selects func(channel string) bool) (gaps []string) {
	logs = slices.DeleteFunc(slices.Clone(logs), func(log model.Log) bool { return !selects(log.Channel) })
	marks := slices.DeleteFunc(slices.Clone(a.Marks[journal.Broker()]), func(mark model.Mark) bool { return !selects(mark.Channel) })
	// A channel or a broker that is newer than the backup has to reach back to its own start.
	for _, log := range logs {
		if len(log.Routes) > 0 && !slices.ContainsFunc(marks, func(m model.Mark) bool { return m.Channel == log.Channel }) {
			marks = append(marks, model.Mark{Channel: log.Channel, Log: log.Log, Offset: firstRouted(log, "")})
		}
	}
	for _, mark := range marks {
		where := fmt.Sprintf("broker %s, channel %s", journal.Broker(), mark.Channel)
		i := slices.IndexFunc(logs, func(log model.Log) bool { return log.Knows(mark.Log) })
		if i < 0 {
			gaps = append(gaps, fmt.Sprintf("%s: log %s has been removed or replaced, with all that it took from offset %d on, at about %s and after",
				where, mark.Log, mark.Offset, stamp(a.StartedAt)))
			continue
		}
		log := logs[i]
		if log.From > mark.Offset {
			gaps = append(gaps, fmt.Sprintf("%s: retention has removed the %d records at offsets %d to %d, from about %s until %s",
				where, log.From-mark.Offset, mark.Offset, log.From-1, stamp(a.StartedAt), oldestIn(ctx, journal, log)))
		}
		if slices.ContainsFunc(log.Earlier, func(era model.Era) bool { return era.Log == mark.Log && era.Until < mark.Offset }) {
			gaps = append(gaps, fmt.Sprintf("%s: log %s has gone back to before the backup, and lacks all that it took from offset %d on, at about %s and after",
				where, mark.Log, mark.Offset, stamp(a.StartedAt)))
		}
		for _, loss := range log.Losses {
			if max(loss.From+1, loss.Until) > mark.Offset {
				gaps = append(gaps, fmt.Sprintf("broker %s: its journal was salvaged, and %s", journal.Broker(), loss))
			}
		}
	}
	return append(gaps, a.routeGaps(journal.Broker(), logs)...)
}

// replayedLogs leaves out presence. Its records are kept only briefly, and none that is gone is a loss.
func replayedLogs(ctx context.Context, journal fleet.Journal) ([]model.Log, error) {
	logs, err := journal.Logs(ctx, model.Period{})
	return slices.DeleteFunc(logs, func(log model.Log) bool { return log.Channel == config.PresenceRoute }), err
}

// routeGaps names the records that a route may have taken before it was removed, which no replay reads.
func (a *Archive) routeGaps(broker string, logs []model.Log) (gaps []string) {
	for _, mark := range a.Routes[broker] {
		for _, log := range logs {
			if first := firstRouted(log, mark.Route); log.Knows(mark.Log) && first > max(mark.Offset, log.From) {
				gaps = append(gaps, fmt.Sprintf("broker %s, channel %s: route %s has been removed since %s, with what it took at offsets %d to %d",
					broker, log.Channel, mark.Route, stamp(a.StartedAt), mark.Offset, first-1))
			}
		}
	}
	return gaps
}

// BrokerGaps names each broker of the backup that is no longer configured.
func (a *Archive) BrokerGaps(configured []string) (gaps []string) {
	for _, broker := range slices.Sorted(maps.Keys(a.Marks)) {
		if !slices.Contains(configured, broker) {
			gaps = append(gaps, fmt.Sprintf("broker %s: it has left the configuration, with all that it took at about %s and after; if its journal survives, configure it again",
				broker, stamp(a.StartedAt)))
		}
	}
	return gaps
}

// firstRouted is where the route with this name begins, or any route if it is empty.
func firstRouted(log model.Log, name string) uint64 {
	first := log.Until
	for _, route := range log.Routes {
		for _, filter := range route.Filters {
			if name == "" || name == route.Name {
				first = min(first, filter.From)
			}
		}
	}
	return first
}

func oldestIn(ctx context.Context, journal fleet.Journal, log model.Log) string {
	if log.Len() > 0 && len(log.Routes) > 0 {
		query := model.RecordQuery{Log: log.Log, Route: log.Routes[0].Name, Range: model.Range{From: log.From, Until: log.From + 1}}
		if page, err := journal.Records(ctx, query); err == nil && page.Oldest != 0 {
			return stamp(time.Unix(0, page.Oldest))
		}
	}
	return "now"
}

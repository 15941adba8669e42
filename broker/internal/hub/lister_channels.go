package hub

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/walks"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// channelRows is what a list needs of a channel outside the loop.
type channelRows struct {
	status    model.ChannelStatus
	consumers []consumerRow
}

type consumerRow struct {
	model.Consumer
	serial   uint64
	required bool
}

func (t *channelTable) rows(only string) (all []channelRows) {
	for _, in := range t.builtInLast() {
		if only != "" && only != in.Channel.Name {
			continue
		}
		rows := channelRows{in.status(), make([]consumerRow, 0, len(in.consumers))}
		for c := range in.consumers {
			rows.consumers = append(rows.consumers, consumerRow{c.listed(), c.serial, c.required})
		}
		all = append(all, rows)
	}
	return all
}

// Channels returns the channels, each with a page of its consumers.
func (l *Lister) Channels(inLoop InLoop, query model.ChannelPageQuery) (model.ChannelPage, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var channels []channelRows
	var now time.Time
	if err := inLoop(func(h *Hub) { channels, now = h.channels.rows(query.Channel), h.env.now }); err != nil {
		return model.ChannelPage{}, err
	}
	key := walks.Key{ID: query.Walk.ID, Filter: model.Digest(fmt.Sprintf("%#v", query.ConsumerFilter))}
	var ranks walks.Ranks
	if query.Walk.Resumes {
		ranks = l.walks.Recall(key, now)
	}
	isRecalled := ranks != nil
	if !isRecalled {
		ranks = walks.Ranks{}
	}
	page := model.ChannelPage{Channels: []model.ChannelStatus{}, Forgotten: query.Walk.Resumes && !isRecalled}
	for _, in := range channels {
		found := in.find(model.NewSearch(query.Search))
		if !isRecalled {
			rankByLag(found, ranks)
		}
		in.status.Consumers = cutConsumers(found, ranks, query, &page)
		page.Channels = append(page.Channels, in.status)
	}
	if query.Walk.ID != 0 && !query.Walk.Resumes {
		l.walks.Remember(key, ranks, now)
	}
	return page, nil
}

type rankedConsumer struct {
	*consumerRow
	digest uint64
	// rank is its place in its channel's list. Until that is known, it is what the list is sorted by.
	rank int64
}

func (in channelRows) find(search model.Search) (found []rankedConsumer) {
	for i := range in.consumers {
		c := &in.consumers[i]
		if !search.Finds(c.Name, c.ClientName) {
			continue
		}
		ranked := rankedConsumer{c, model.Digest(in.status.Name, in.status.Log, c.Kind, c.Tenant, c.Name, c.ClientName, c.Filter), int64(c.Position)}
		if c.required {
			ranked.rank = -1
		}
		found = append(found, ranked)
	}
	return found
}

func sortByRank(consumers []rankedConsumer) {
	slices.SortFunc(consumers, func(a, b rankedConsumer) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.serial, b.serial))
	})
}

func rankByLag(consumers []rankedConsumer, ranks walks.Ranks) {
	sortByRank(consumers)
	for place, c := range consumers {
		ranks[c.digest] = int64(place)
	}
}

// cutConsumers returns those that are on the page, and counts the others in it.
func cutConsumers(consumers []rankedConsumer, ranks walks.Ranks, query model.ChannelPageQuery, page *model.ChannelPage) (described []model.Consumer) {
	var onPage []rankedConsumer
	for _, c := range consumers {
		place, wasThere := ranks[c.digest]
		if !wasThere {
			continue
		}
		page.Matched++
		page.More = page.More || query.EndsBefore(int(place))
		if query.Includes(int(place)) {
			c.rank = place
			onPage = append(onPage, c)
		}
	}
	sortByRank(onPage)
	for _, c := range onPage {
		described = append(described, c.Consumer)
	}
	return described
}

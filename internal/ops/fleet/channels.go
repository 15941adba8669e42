package fleet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// Channel is one channel on one broker.
type Channel struct {
	Broker string `json:"broker"`
	model.ChannelStatus
}

// ChannelPage has every channel, by name, each with a page of its consumers.
type ChannelPage struct {
	Channels []Channel
	// Matched counts the consumers of all pages.
	Matched int
	Paged
}

// Channels lists consumers as model.ChannelPageQuery says. The limit is for each channel on each broker. With an error
// that is no usage.Error, it has what the other brokers said.
func (f *Fleet) Channels(ctx context.Context, filter model.ConsumerFilter, page Page) (found ChannelPage, _ error) {
	query := model.ChannelPageQuery{ConsumerFilter: filter, Walk: page.walk(), Limit: page.Limit}
	if after := page.Walk.After; after != nil {
		if after.Rank < 0 || after.Rank > math.MaxInt32 {
			return found, errNoPlace
		}
		query.Offset = int(after.Rank)
	}
	answers := request(ctx, f, func(ctx context.Context, c *admin.Client) (brokerChannels, error) { return channelPage(ctx, c, query) })
	for _, answer := range answers {
		for _, status := range answer.Value.Channels {
			found.Channels = append(found.Channels, Channel{answer.Broker, status})
		}
		found.Matched += answer.Value.Matched
		if answer.Value.More {
			found.End = &paging.Point{Rank: int64(query.Offset + query.Limit)}
		}
		if answer.Value.Forgotten {
			found.noteForgotten(answer.Broker)
		}
		if answer.Value.lacksNames && filter.Search != "" {
			found.Caveats = append(found.Caveats, fmt.Sprintf("broker %s is of an earlier release, so its clients were searched by client ID and not by name; upgrade it", answer.Broker))
		}
	}
	slices.SortStableFunc(found.Channels, func(a, b Channel) int { return strings.Compare(a.Name, b.Name) })
	return found, failures(answers)
}

type brokerChannels struct {
	model.ChannelPage
	lacksNames bool
}

// channelPage selects and cuts here for a broker of an earlier release.
func channelPage(ctx context.Context, c *admin.Client, query model.ChannelPageQuery) (brokerChannels, error) {
	page, err := c.ChannelPage(ctx, query)
	if !errors.Is(err, admin.ErrNoRoute) {
		return brokerChannels{ChannelPage: page}, err
	}
	all, err := c.Channels(ctx, 0)
	if err != nil {
		return brokerChannels{}, err
	}
	page.Forgotten = query.Walk.Resumes
	for _, channel := range all {
		if query.Channel != "" && query.Channel != channel.Name {
			continue
		}
		found := findConsumers(channel.Consumers, model.NewSearch(query.Search))
		page.Matched += len(found)
		page.More = page.More || query.EndsBefore(len(found)-1)
		channel.Consumers = nil
		for place, consumer := range found {
			if query.Includes(place) {
				channel.Consumers = append(channel.Consumers, consumer)
			}
		}
		page.Channels = append(page.Channels, channel)
	}
	return brokerChannels{page, true}, nil
}

// findConsumers puts routes and queues first, and otherwise keeps the order.
func findConsumers(all []model.Consumer, search model.Search) []model.Consumer {
	var required, others []model.Consumer
	for _, c := range all {
		switch {
		case !search.Finds(c.Name):
		case c.Kind == model.KindRoute || c.Kind == model.KindWorkers:
			required = append(required, c)
		default:
			others = append(others, c)
		}
	}
	return append(required, others...)
}

package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
)

func (c *Console) listSessions(ctx context.Context, f *filters) (list[fleet.Session], error) {
	limit := f.limit()
	query := model.SessionQuery{Tenant: take(f, "tenant", parseOwner), ClientID: f.text("client"), Limit: limit + 1}
	if err := f.check(); err != nil {
		return list[fleet.Session]{}, err
	}
	found, missed := c.Fleet.Sessions(ctx, query)
	return latestOf(found, limit, missed), nil
}

func (a *devicesAPI) deviceSessions(ctx context.Context, f *filters) (none list[fleet.Session], _ error) {
	id, limit := takeDevice(f), f.limit()
	if err := f.check(); err != nil {
		return none, err
	}
	found, missed := a.brokers.Sessions(ctx, model.SessionQuery{Tenant: id.Tenant, Name: id.Name, Limit: limit + 1})
	found = slices.DeleteFunc(found, func(s fleet.Session) bool { return s.Name != id.Name }) // for a broker of an earlier release
	return latestOf(found, limit, missed), nil
}

type disconnectRequest struct {
	Tenant   string `json:"tenant"`
	ClientID string `json:"clientId"`
}

func (c *Console) disconnect(ctx context.Context, asked disconnectRequest) (none list[fleet.Session], _ error) {
	tenant, err := parseOwner(asked.Tenant)
	if err != nil || asked.ClientID == "" {
		return none, refuse(http.StatusBadRequest, "name the session by its tenant and clientId, as the list of sessions has them")
	}
	query := model.SessionQuery{Tenant: tenant, ClientID: asked.ClientID}
	if found, missed := c.Fleet.Sessions(ctx, query); len(found) == 0 && missed == nil {
		return none, refuse(http.StatusNotFound, "tenant %s has no session with the client ID %.100q", tenant, asked.ClientID)
	}
	return outcome(c.Fleet.Disconnect(ctx, query))
}

// outcome is a success if the change was made anywhere.
func outcome[T any](done []T, missed error) (list[T], error) {
	if len(done) == 0 && missed != nil {
		return list[T]{}, missed
	}
	return listOf(done, missed), nil
}

func (c *Console) channels(ctx context.Context, f *filters) (list[fleet.Channel], error) {
	limit := f.limit()
	if err := f.check(); err != nil {
		return list[fleet.Channel]{}, err
	}
	answer := listOf(c.Fleet.Channels(ctx, limit+1))
	for i, channel := range answer.Items {
		if len(channel.Consumers) > limit {
			answer.Items[i].Consumers, answer.More = channel.Consumers[:limit], true
		}
	}
	return answer, nil
}

type seekRequest struct {
	model.SeekRequest
	// Broker is empty for all.
	Broker string `json:"broker"`
}

func (c *Console) seek(ctx context.Context, asked seekRequest) (none list[fleet.Move], err error) {
	if asked.Channel == "" || asked.To == "" {
		return none, refuse(http.StatusBadRequest, `give the channel, and in "to" floor, end, an offset, an RFC 3339 time or a duration ago`)
	}
	if asked.Tenant != "" {
		asked.Tenant, err = parseOwner(asked.Tenant)
		if err != nil {
			return none, badRequest(err)
		}
	}
	brokers := c.Fleet
	if asked.Broker != "" {
		if _, err := oneOf(c.Config.OwnBrokerNames()...)(asked.Broker); err != nil {
			return none, badRequest(fmt.Errorf("the broker: %w", err))
		}
		brokers = brokers.Only(asked.Broker)
	}
	return outcome(brokers.Seek(ctx, asked.SeekRequest))
}

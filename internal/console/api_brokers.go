package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

// brokerPage reads the parameters limit and cursor of a list that the brokers hold.
func brokerPage(f *filters) fleet.Page {
	page := f.page(paging.Descending)
	return fleet.Page{Walk: page.walk, Limit: page.Limit}
}

// brokerList fails only for a wrong request. Any other error names brokers that the list lacks.
func brokerList[T any](rows []T, page fleet.Page, paged fleet.Paged, missed error) (list[T], error) {
	if errors.As(missed, new(usage.Error)) {
		return list[T]{}, badRequest(missed)
	}
	answer := listOf(rows, missed)
	answer.More, answer.Next = paged.End != nil, page.Walk.Next(paged.End)
	answer.Problems = append(answer.Problems, paged.Caveats...)
	return answer, nil
}

type sessionsAnswer struct {
	list[fleet.Session]
	// Matched and Warned are of all pages.
	Matched int `json:"matched"`
	Warned  int `json:"warned"`
}

func (c *Console) listSessions(ctx context.Context, f *filters) (sessionsAnswer, error) {
	return sessionsOf(ctx, c.Fleet, f, model.SessionFilter{
		Tenant: take(f, "tenant", listing.ParseClientTenant), ClientID: f.text("client"), Name: f.text("name"), Search: f.plainText("search"),
		Type: take(f, "type", listing.ParseClientType), Warned: take(f, "warned", oneOf("true")) != "",
	})
}

func (a *devicesAPI) deviceSessions(ctx context.Context, f *filters) (sessionsAnswer, error) {
	id := takeDevice(f)
	return sessionsOf(ctx, a.brokers, f, model.SessionFilter{Tenant: id.Tenant, Name: id.Name})
}

func sessionsOf(ctx context.Context, brokers *fleet.Fleet, f *filters, filter model.SessionFilter) (sessionsAnswer, error) {
	page := brokerPage(f)
	if err := f.check(); err != nil {
		return sessionsAnswer{}, err
	}
	found, missed := brokers.SessionPage(ctx, filter, page)
	sessions, err := brokerList(found.Sessions, page, found.Paged, missed)
	return sessionsAnswer{sessions, found.Matched, found.Warned}, err
}

type disconnectRequest struct {
	// Tenant is empty for a client without a login, as in the list.
	Tenant   string `json:"tenant"`
	ClientID string `json:"clientId"`
	// Name is needed only where several share the client ID.
	Name string `json:"name"`
}

func (c *Console) disconnect(ctx context.Context, asked disconnectRequest) (none list[fleet.Session], _ error) {
	tenant, err := listing.ParseClientTenant(cmp.Or(asked.Tenant, model.AnonymousTenant))
	if err != nil || asked.ClientID == "" {
		return none, refuse(http.StatusBadRequest, "name the session by its tenant and clientId, as the list of sessions has them")
	}
	ended, err := c.Fleet.Disconnect(ctx, model.SessionQuery{Tenant: tenant, ClientID: asked.ClientID, Name: asked.Name})
	if refused, ok := errors.AsType[*admin.Refusal](err); ok && refused.Code == http.StatusNotFound {
		return none, refuse(http.StatusNotFound, "tenant %s has no such session with the client ID %.100q; the client may have left", tenant, asked.ClientID)
	}
	return outcome(ended, inFieldNames(err, "name"))
}

// reworded is an error in other words.
type reworded struct {
	error
	text string
}

func (r reworded) Error() string { return r.text }

func (r reworded) Unwrap() error { return r.error }

// inFieldNames puts the request's fields where a refusal names the command's flags. name is the field for --name.
func inFieldNames(err error, name string) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var all []error
		for _, each := range joined.Unwrap() {
			all = append(all, inFieldNames(each, name))
		}
		return errors.Join(all...)
	}
	if err == nil {
		return nil
	}
	fields := strings.NewReplacer("add --discard", `set "discard"`, "with --broker", `with "broker"`, "--tenant", `"tenant"`,
		"--filter", `"filter"`, "with --name", `with "`+name+`"`, "--name for", `"`+name+`" for`, "by --name", `by "`+name+`"`)
	return reworded{err, fields.Replace(err.Error())}
}

// outcome is a success if the change was made anywhere.
func outcome[T any](done []T, missed error) (list[T], error) {
	if len(done) == 0 && missed != nil {
		return list[T]{}, missed
	}
	return listOf(done, missed), nil
}

type channelsAnswer struct {
	list[fleet.Channel]
	// Matched counts the consumers of all pages.
	Matched int `json:"matched"`
}

func (c *Console) channels(ctx context.Context, f *filters) (channelsAnswer, error) {
	filter, page := model.ConsumerFilter{Channel: f.plainText("channel"), Search: f.plainText("search")}, brokerPage(f)
	if err := f.check(); err != nil {
		return channelsAnswer{}, err
	}
	found, missed := c.Fleet.Channels(ctx, filter, page)
	channels, err := brokerList(found.Channels, page, found.Paged, missed)
	return channelsAnswer{channels, found.Matched}, err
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
		asked.Tenant, err = listing.ParseClientTenant(asked.Tenant)
		if err != nil {
			return none, badRequest(err)
		}
	}
	asked.To = listing.SeekTarget(asked.To, time.Now())
	brokers := c.Fleet
	if asked.Broker != "" {
		if _, err := oneOf(c.Config.OwnBrokerNames()...)(asked.Broker); err != nil {
			return none, badRequest(fmt.Errorf("the broker: %w", err))
		}
		brokers = brokers.Only(asked.Broker)
	}
	moves, err := brokers.Seek(ctx, asked.SeekRequest)
	return outcome(moves, inFieldNames(err, "clientName"))
}

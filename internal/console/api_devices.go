package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// devicesAPI serves the routes for devices and their commands.
type devicesAPI struct {
	store         Store
	brokers       *fleet.Fleet
	currentConfig func() (*config.Config, error)

	// service is kept while the configuration stays the same, since it keeps its commands in order even where the
	// clock does not move between two.
	mutex   sync.Mutex
	config  *config.Config
	service *devices.Service
}

// devices goes by the configuration as it is now, so that commands can be turned on without a restart.
func (a *devicesAPI) devices() (*devices.Service, error) {
	current, err := a.currentConfig()
	if err != nil {
		return nil, err
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if !reflect.DeepEqual(a.config, current) {
		service, err := devices.New(current, a.store)
		if err != nil {
			return nil, fromDevices(err)
		}
		a.config, a.service = current, service
	}
	return a.service, nil
}

// checkedDevices is devices for a view that has read all its filters.
func (a *devicesAPI) checkedDevices(f *filters) (*devices.Service, error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	return a.devices()
}

// fromDevices gives an error of the service its HTTP status.
func fromDevices(err error) error {
	switch {
	case errors.Is(err, command.ErrOff):
		return refusal{http.StatusConflict, err.Error()}
	case errors.Is(err, command.ErrTooLarge):
		return refusal{http.StatusRequestEntityTooLarge, err.Error()}
	case errors.Is(err, command.ErrQueueFull):
		return refusal{http.StatusTooManyRequests, err.Error()}
	case errors.Is(err, devices.ErrNoDevice), errors.Is(err, devices.ErrNoCommand):
		return refusal{http.StatusNotFound, err.Error()}
	case errors.As(err, new(usage.Error)):
		return badRequest(err)
	case errors.Is(err, store.ErrCommandsHidden):
		return err
	default:
		return fromDatabase(err)
	}
}

type devicesAnswer struct {
	list[listing.Device]
	// Matched is of all pages.
	Matched int64 `json:"matched"`
}

func deviceFilter(f *filters) devices.DeviceFilter {
	online := take(f, "online", oneOf("true", "false"))
	filter := devices.DeviceFilter{
		Tenant: take(f, "tenant", parseTenant), Search: f.plainText("search"), Role: f.plainText("role"), Broker: f.plainText("broker"),
		Online: online == "true", Offline: online == "false",
	}
	filter.SilentFor = take(f, "silent", func(text string) (time.Duration, error) {
		if text == "true" {
			filter.Overdue = true
			return 0, nil
		}
		silence, err := config.ParseDuration(text)
		if err != nil || silence <= 0 {
			return 0, fmt.Errorf("%.40q is no silence; give a duration such as 1h, or true for longer than the role expects", text)
		}
		return silence, nil
	})
	return filter
}

func (a *devicesAPI) listDevices(ctx context.Context, f *filters) (answer devicesAnswer, _ error) {
	filter, page := deviceFilter(f), f.page(paging.Ascending)
	service, err := a.checkedDevices(f)
	if err != nil {
		return answer, err
	}
	answer.list, err = readPage(page, func(request paging.Request, add func(listing.Device, paging.Point)) error {
		return service.Devices(ctx, filter.On(request), func(d devices.Device) error {
			add(listing.Device(d), d.Point())
			return nil
		})
	})
	if err != nil {
		return answer, fromDevices(err)
	}
	answer.Matched, err = service.CountDevices(ctx, filter)
	return answer, fromDevices(err)
}

// takeDevice reads the filters tenant and name.
func takeDevice(f *filters) store.DeviceID {
	tenant, name := take(f, "tenant", parseTenant), f.text("name")
	if tenant == "" {
		f.require("tenant", errors.New("give it, since a device's name is unique only within its tenant"))
	}
	id, err := command.DeviceOf(tenant, name)
	f.require("name", err)
	return id
}

func (a *devicesAPI) device(ctx context.Context, f *filters) (listing.Device, error) {
	id := takeDevice(f)
	service, err := a.checkedDevices(f)
	if err != nil {
		return listing.Device{}, err
	}
	found, err := service.Device(ctx, id.Tenant, id.Name)
	return listing.Device(found), fromDevices(err)
}

package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/admission"
	"github.com/holdfast-mqtt/holdfast/broker/internal/conn"
	"github.com/holdfast-mqtt/holdfast/broker/internal/events"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

const (
	backlogPatience = 2 * time.Second
	backlogPause    = 20 * time.Millisecond
)

// settings are the options in force, with what is built from them. A reload replaces them whole.
type settings struct {
	Options
	clients conn.Settings
	// memory is Limits.Memory, with its default resolved.
	memory config.Size
}

func (b *Broker) current() *settings { return b.settings.Load() }

func (s *settings) rules() hub.Rules {
	limits := s.Limits
	limits.Memory = s.memory
	return hub.Rules{Limits: limits, Roles: s.Roles, Tenants: s.Tenants, Serves: s.Serves, Link: s.linkRules()}
}

// prepare builds settings without putting them in force. It does every part of a reload that can be refused.
func (b *Broker) prepare(options Options) (*settings, error) {
	if err := options.checkTLS(); err != nil {
		return nil, err
	}
	options.Logger = b.options.Logger
	options.Drops = cmp.Or(options.Drops, config.DefaultDrops())
	auth := login.Options{
		Auth: options.Auth, Roles: options.Roles, TLS: admission.KeepingHellos(options.TLS), CAFile: options.CAFile,
		Registry: b.access.Registry(), Logger: options.Logger,
	}
	if before := b.current(); before != nil {
		auth.Previous = before.clients.Providers
	}
	providers, err := login.New(auth)
	if err != nil {
		return nil, err
	}
	return &settings{Options: options, memory: b.resolveMemory(options.Limits.Memory), clients: conn.Settings{
		Listeners: options.Listeners, Limits: options.Limits, Roles: options.Roles, Tenants: options.Tenants, Providers: providers,
	}}, nil
}

// Reload applies what Options.Reload gives, without ending a connection that is still allowed.
// After an error nothing has changed.
func (b *Broker) Reload(ctx context.Context) error {
	_, err := b.reload(ctx)
	return err
}

func (b *Broker) reload(ctx context.Context) (result model.Reloaded, err error) {
	b.reloading.Lock()
	defer b.reloading.Unlock()
	old := b.current()
	next, err := b.reread(old)
	if err == nil {
		// The caller cannot cancel this: the hub might take the new rules while the connections kept the old.
		err = b.applyToHub(context.WithoutCancel(ctx), next)
		if err != nil {
			next.clients.Providers.Close()
		}
	}
	if errors.Is(err, events.ErrStopped) {
		return result, err
	}
	if err != nil {
		b.options.Logger.Error("the reload is refused, and nothing has changed", slog.Any("error", err), logging.Always())
		return result, fmt.Errorf("nothing has changed: %w", err)
	}
	b.settings.Store(next)
	old.clients.Providers.Close()
	b.enforceAccess()
	b.links.Update()
	result.Changed = differing(
		compare("listeners", old.Listeners, next.Listeners),
		compare("limits", old.Limits, next.Limits),
		compare("the memory budget", old.memory, next.memory),
		compare("roles", old.Roles, next.Roles),
		compare("auth", old.Auth, next.Auth),
		compare("tenants", old.Tenants, next.Tenants),
		compare("the broker's tenants", old.Serves, next.Serves),
		compare("drops", old.Drops, next.Drops),
		compare("brokers", old.Peers, next.Peers),
		compare("link", old.Link, next.Link),
		compare("the other brokers' tenants", old.PeerTenants, next.PeerTenants),
		compare("channels", old.Channels, next.Channels),
		compare("routes", old.Routes, next.Routes),
		compare("commands", old.Commands, next.Commands),
	)
	b.options.Logger.Info("reloaded", "changed", result.Changed)
	return result, nil
}

// applyToHub returns once the hub's part of a reload is durable. A route that is to be removed may only
// have its last records on their way, so it gets a moment to store them.
func (b *Broker) applyToHub(ctx context.Context, next *settings) error {
	for deadline := time.Now().Add(backlogPatience); ; time.Sleep(backlogPause) {
		_, err := events.Ask(ctx, b.queue, func(h *hub.Hub) (none struct{}, _ error) {
			if err := h.Reconfigure(next.Channels, next.Routes, next.Commands); err != nil {
				return none, err
			}
			h.Reload(next.rules())
			return none, nil
		})
		backlog, hasBacklog := errors.AsType[*hub.BacklogError](err)
		if !hasBacklog || !backlog.IsBeingStored || time.Now().After(deadline) {
			return err
		}
	}
}

func (b *Broker) reread(old *settings) (*settings, error) {
	if b.options.Reload == nil {
		return nil, errors.New("this broker has no configuration to read again")
	}
	next, err := b.options.Reload()
	if err != nil {
		return nil, err
	}
	fixed := differing(
		compare("the admin address", old.Admin, next.Admin),
		compare("the listeners' names or addresses", describeListeners(old.Listeners), describeListeners(next.Listeners)),
	)
	if len(fixed) > 0 {
		return nil, fmt.Errorf("a change of %s needs a restart; restart the brokers one at a time, or take it back and reload", strings.Join(fixed, " and "))
	}
	return b.prepare(next)
}

// part is a piece of the options, named as a reload reports it.
type part struct {
	name    string
	changed bool
}

func compare[T any](name string, old, next T) part { return part{name, !reflect.DeepEqual(old, next)} }

func differing(parts ...part) []string {
	names := []string{}
	for _, p := range parts {
		if p.changed {
			names = append(names, p.name)
		}
	}
	return names
}

func describeListeners(listeners map[string]config.Listener) (described []string) {
	for _, name := range slices.Sorted(maps.Keys(listeners)) {
		described = append(described, name+" "+listeners[name].Address)
	}
	return described
}

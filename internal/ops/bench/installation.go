package bench

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/ops/audit"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/ops/publish"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// certificateLifetime is that of the publishers' certificates, whose keys end with the process.
const certificateLifetime = 30 * 24 * time.Hour

const (
	leavingTimeout = 30 * time.Second
	leavingPoll    = 200 * time.Millisecond
)

// Prepare gives the target an installation's brokers, or the one with this name, and certificates from
// its CA. It fails unless the configuration would store the plan's messages.
func (t *Target) Prepare(in *installation.Installation, plan Plan, broker string) error {
	names, err := installation.ChooseBrokers(in.OwnBrokerNames(), broker)
	_, known := in.Roles[plan.Role]
	switch {
	case err != nil:
		return err
	case len(names) == 0:
		return errors.New("every broker is external, and bench needs Holdfast's own")
	case !known:
		return fmt.Errorf("the configuration has no role %q; give one that may publish with --role", plan.Role)
	case !in.IsRouted(plan.TopicOf("bench")):
		return fmt.Errorf("no route reads %q, so nothing would be stored; give a routed --topic", plan.TopicOf("bench"))
	}
	if err := plan.checkRule(in.Routes); err != nil {
		return err
	}
	urls, err := publish.BrokersFor(Tenant, in.Brokers, names)
	if err != nil {
		return err
	}
	for _, url := range urls {
		address, secure := strings.CutPrefix(url, "mqtts://")
		if !secure {
			return fmt.Errorf("a broker is reached at %q, and bench needs mutual TLS; choose another with --broker", url)
		}
		t.Brokers = append(t.Brokers, address)
	}
	authority, err := pki.OpenAuthority(in.Dir.PKI())
	if err != nil {
		return fmt.Errorf("bench signs its publishers' certificates, so run it where the CA's key is: %w", err)
	}
	t.Certificate = func(name string) (*tls.Config, error) {
		return authority.Transient(pki.Identity{Tenant: Tenant, Name: name, Role: plan.Role}, certificateLifetime)
	}
	return nil
}

// checkRule makes sure that the store gives the messages the IDs by which the run looks for them.
func (p Plan) checkRule(routes map[string]config.Route) error {
	topic := p.TopicOf("bench")
	rule := routes[config.RouteOf(routes, topic)].Read.For(topic).Reading().Rule
	switch {
	case p.IDs == load.Text && (rule.ID != load.TextIDPointer || rule.Created != load.TextTimePointer || rule.Unit != ""):
		return fmt.Errorf(`--ids text needs this first in the route's "read": {match: "%s/#", id: %s, created: %s}`, Tenant, load.TextIDPointer, load.TextTimePointer)
	case p.IDs != load.Text && (rule.ID != "" || rule.Created != ""):
		return fmt.Errorf("a read rule gives the messages on %q other IDs or times than their i and c; give another --topic", topic)
	}
	return nil
}

// AwaitLeaving waits until the store knows that the publishers of a run which began at a time have left. A broker's
// report that came after the purge would bring them back as devices, which then fall silent.
func AwaitLeaving(ctx context.Context, sources audit.Sources, plan Plan, began time.Time) {
	if !sources.Config.Commands.On() || sources.Config.Roles[plan.Role].Type != config.ClientDevice {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, leavingTimeout)
	defer cancel()
	for store.Sleep(ctx, leavingPoll) {
		var left int
		err := sources.Store.Devices(ctx, store.DeviceQuery{Tenant: Tenant, Offline: true}, func(d store.Device) error {
			if d.LeftAt.After(began) {
				left++
			}
			return nil
		})
		if err != nil || left >= plan.Publishers {
			return
		}
	}
}

// Purge removes the messages of every run.
func Purge(ctx context.Context, sources audit.Sources) error {
	outcome, err := audit.Purge(ctx, sources, purge.Scope{Tenant: Tenant}, time.Time{})
	err = cmp.Or(err, outcome.Err())
	if err != nil {
		return fmt.Errorf(`the run's messages remain until "holdfast purge --tenant %s --yes" or the next run: %s`, Tenant, err.Error())
	}
	return nil
}

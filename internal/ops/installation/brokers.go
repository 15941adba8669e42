package installation

import (
	"log/slog"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// ChooseBrokers returns the wanted name if it is among names, or all of them if it is empty.
func ChooseBrokers(names []string, wanted string) ([]string, error) {
	switch {
	case wanted == "":
		return names, nil
	case slices.Contains(names, wanted):
		return []string{wanted}, nil
	default:
		return nil, usage.Errorf("the configuration has no broker %q for this; choose from [%s]", wanted, strings.Join(names, ", "))
	}
}

// OneBroker returns the wanted name if one of Holdfast's own brokers has it. It may be empty where
// there is only one. Where there are more, the error starts with the request to name one.
func (in *Installation) OneBroker(wanted, request string) (string, error) {
	names, err := ChooseBrokers(in.OwnBrokerNames(), wanted)
	if err != nil {
		return "", err
	}
	if len(names) != 1 {
		return "", usage.Errorf("%s; the configuration has [%s]", request, strings.Join(names, ", "))
	}
	return names[0], nil
}

// NeedOwnBrokers fails if every broker is another maker's.
func (in *Installation) NeedOwnBrokers() error {
	if len(in.OwnBrokerNames()) == 0 {
		return usage.Errorf("every broker is external, and this command needs Holdfast's own; use that broker's tools")
	}
	return nil
}

// OpenFleet reaches the broker with this name, or all of Holdfast's own if it is empty.
func (in *Installation) OpenFleet(name string) (*fleet.Fleet, error) {
	names, err := ChooseBrokers(in.OwnBrokerNames(), name)
	if err != nil {
		return nil, err
	}
	brokers, err := fleet.Open(in.Dir, in.Brokers, names, in.Log)
	if err != nil {
		return nil, usage.Mark(err)
	}
	in.OnClose(brokers.Close)
	return brokers, nil
}

// BrokerOptions returns the options that c gives to one broker, with the folder's certificates.
func (in *Installation) BrokerOptions(c *config.Config, name string) (o broker.Options, err error) {
	own, files := c.Brokers[name], in.Files(pki.Broker(name))
	o = broker.Options{
		Name: name, Dir: in.Dir.Journal(name), Listeners: own.Listeners, Admin: own.Admin, Serves: own.Tenants,
		Limits: c.Limits, Channels: c.Channels, Routes: c.Routes, Commands: c.Commands, Roles: c.Roles, Auth: c.Auth, Tenants: c.Tenants, Drops: c.Drops,
		Link: c.Link, PeerTenants: map[string][]string{},
		Peers: map[string]string{}, CAFile: files.CA, AccessFile: in.Dir.AccessFile(), Logger: in.Log.With("role", "broker", "name", name),
	}
	for _, peer := range c.OwnBrokerNames() {
		if peer != name {
			o.Peers[peer] = c.Brokers[peer].AdminDialURL()
		}
		if tenants := c.Brokers[peer].Tenants; peer != name && len(tenants) > 0 {
			o.PeerTenants[peer] = tenants
		}
	}
	o.TLS, err = pki.BrokerConfig(files, own.RequiredHosts(), o.Logger)
	if err != nil {
		return o, err
	}
	o.PeerTLS, err = pki.WorkerConfig(files, slog.New(slog.DiscardHandler)) // BrokerConfig has reported on these files
	return o, err
}

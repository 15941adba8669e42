package broker

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// Options configure one broker.
type Options struct {
	Name string
	// Dir holds the journal. Only one broker at a time can have it open.
	Dir       string
	Listeners map[string]config.Listener
	// Admin is the address of the admin API.
	Admin string
	// Listen, if set, gives the port of a listener in place of net.Listen. The admin API's name is empty.
	Listen func(name, address string) (net.Listener, error)
	// TLS serves the admin API and the listeners. It must verify client certificates.
	TLS *tls.Config
	// CAFile has the roots that TLS trusts. Without it, no CRL of theirs can be checked.
	CAFile   string
	Limits   config.Limits
	Channels map[string]config.Channel
	Routes   map[string]config.Route
	// Commands, if they are on, bring their own channels and routes.
	Commands config.Commands
	Roles    map[string]config.Role
	Auth     config.Auth
	Tenants  map[string]config.Tenant
	// Serves lists the only tenants that may connect. Empty is all.
	Serves []string
	Drops  config.Drops
	// Peers are the admin URLs of the other brokers, by name, and PeerTLS is how to reach them.
	Peers   map[string]string
	PeerTLS *tls.Config
	// Link passes live messages and retained values to the peers. PeerTenants has the Serves of each.
	Link        bool
	PeerTenants map[string][]string
	// AccessFile is where commands on this host record revocations and credentials. It may be empty.
	AccessFile string
	// ReadOnly opens an existing journal only for the admin API's questions about it. No record is removed,
	// and nothing is written but the purges that it learns of, at the end. There must be no Listeners.
	ReadOnly bool
	// Reload, if set, gives the options anew whenever the broker is asked to reload.
	Reload func() (Options, error)
	// Logger and Metrics may be nil.
	Logger  *slog.Logger
	Metrics prometheus.Registerer
}

func (o *Options) listen(name, address string) (net.Listener, error) {
	if o.Listen != nil {
		return o.Listen(name, address)
	}
	return net.Listen("tcp", address)
}

func (o *Options) checkTLS() error {
	if o.TLS == nil || o.TLS.ClientAuth != tls.RequireAndVerifyClientCert {
		return errors.New("a broker needs a TLS configuration that requires and verifies client certificates")
	}
	return nil
}

// CheckAuth reads the files that the settings name, as a broker would. caFile is ca.pem.
func CheckAuth(settings config.Auth, caFile string) error {
	_, err := login.New(login.Options{Auth: settings, CAFile: caFile, Logger: slog.New(slog.DiscardHandler)})
	return err
}

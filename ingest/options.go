package ingest

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/dial"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
)

// Options configure a Worker.
type Options struct {
	// Name is part of the client IDs, ingest-<name>-<route>. It must differ between workers, and
	// stay the same across restarts, or the worker leaves its sessions behind.
	Name    string
	Brokers []Broker
	// Routes each get one subscriber on every broker.
	Routes map[string]config.Route
	// Commands, if they are on, add the built-in routes on Holdfast's own brokers. Intake then stores those.
	Commands command.Settings
	Intake   Intake
	Store    Store
	// Logger defaults to slog.Default().
	Logger *slog.Logger
	// Metrics may be nil.
	Metrics prometheus.Registerer
}

// Broker is one broker to read from.
type Broker struct {
	Name string
	// URL is mqtts://host:port, or mqtt://host:port for plain TCP.
	URL string
	// External marks another maker's broker, where a session owns its backlog and a device can
	// forge the properties that our brokers add.
	External bool
	// TLS holds ingest's certificate and the CA. An mqtts URL needs it.
	TLS *tls.Config
	// Roots, if set, says anew for each connection which CAs to trust, in place of TLS.RootCAs.
	Roots func() *x509.CertPool
}

func (o *Options) check() error {
	switch {
	case o.Store == nil:
		return errors.New("ingest needs a store")
	case o.Commands.On() && o.Intake == nil:
		return errors.New("ingest needs an intake for commands")
	case len(o.Brokers) == 0:
		return errors.New("ingest has no broker to read from; add one under brokers")
	}
	if err := checkName("worker", o.Name); err != nil {
		return err
	}
	for name, route := range o.Routes {
		if err := checkName("route", name); err != nil {
			return err
		}
		if err := filter.Check(route.Filter); err != nil {
			return fmt.Errorf("route %s: %q is no topic filter: %w", name, route.Filter, err)
		}
	}
	seen := make(map[string]bool)
	for _, b := range o.Brokers {
		if err := checkName("broker", b.Name); err != nil {
			return err
		}
		if seen[b.Name] {
			return fmt.Errorf("two brokers are named %s; give each its own name", b.Name)
		}
		seen[b.Name] = true
	}
	return nil
}

// checkName accepts what fits a client ID and the name of a shared group.
func checkName(what, name string) error {
	const longest = 100
	if name == "" || len(name) > longest || !utf8.ValidString(name) ||
		strings.ContainsAny(name, "/+#") || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%q cannot name a %s; use 1 to %d bytes of text without /, + or #", name, what, longest)
	}
	return nil
}

func (b Broker) endpoint() (dial.Endpoint, error) {
	u, err := url.Parse(b.URL)
	// The URL stays out of the error, in case it holds a password.
	if err != nil || u.Scheme != "mqtts" && u.Scheme != "mqtt" || u.Hostname() == "" {
		return dial.Endpoint{}, fmt.Errorf("broker %s: the url must look like mqtts://host:8883, or mqtt://host:1883 for plain TCP", b.Name)
	}
	if u.User != nil {
		return dial.Endpoint{}, fmt.Errorf("broker %s: ingest logs in with its certificate; remove the user and password from the url", b.Name)
	}
	e, port := dial.Endpoint{Roots: b.Roots}, "1883"
	if u.Scheme == "mqtts" {
		if b.TLS == nil {
			return dial.Endpoint{}, fmt.Errorf("broker %s: an mqtts url needs a TLS configuration with %s", b.Name, ingestCertificate)
		}
		e.TLS, port = b.TLS.Clone(), "8883"
	}
	if u.Port() != "" {
		port = u.Port()
	}
	e.Address = net.JoinHostPort(u.Hostname(), port)
	return e, nil
}

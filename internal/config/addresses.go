package config

import (
	"cmp"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
)

// DefaultHosts are the names in the certificate of a broker that lists none.
func DefaultHosts() []string { return []string{"localhost", "127.0.0.1", "::1"} }

// BrokerNames returns the names of all brokers, in order.
func (c *Config) BrokerNames() []string { return sortedKeys(c.Brokers) }

// OwnBrokerNames leaves out other makers' brokers.
func (c *Config) OwnBrokerNames() []string {
	return slices.DeleteFunc(c.BrokerNames(), func(name string) bool { return c.Brokers[name].External })
}

// DialURL is where ingest and devices reach the broker, as mqtts://host:port or mqtt://host:port.
// It is empty for a broker that has neither a url nor an MQTT listener with mutual TLS.
func (b Broker) DialURL() string {
	if b.URL != "" {
		return withPort(b.URL)
	}
	for _, name := range append([]string{"mqtts"}, sortedKeys(b.Listeners)...) {
		if listener := b.Listeners[name]; listener.servesIngest() {
			return "mqtts://" + b.reachable(listener.Address)
		}
	}
	return ""
}

// AdminDialURL is where commands reach the admin API, as https://host:port.
func (b Broker) AdminDialURL() string {
	if b.AdminURL != "" || b.External {
		return withPort(b.AdminURL)
	}
	return "https://" + b.reachable(b.Admin)
}

// RequiredHosts are the names that the broker's certificate must have: its hosts, and those that
// Holdfast itself dials.
func (b Broker) RequiredHosts() []string {
	return JoinHosts(b.Hosts, []string{hostOf(b.DialURL()), hostOf(b.AdminDialURL())})
}

// CertificateHosts are the names to put in a new certificate for the broker.
func (b Broker) CertificateHosts() []string {
	if len(b.Hosts) == 0 {
		return JoinHosts(DefaultHosts(), b.RequiredHosts())
	}
	return b.RequiredHosts()
}

// JoinHosts returns each host of the lists once, in order.
func JoinHosts(lists ...[]string) []string {
	var hosts []string
	for _, host := range slices.Concat(lists...) {
		if host != "" && !slices.Contains(hosts, host) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// reachable turns an address that listens on every interface into one that can be dialled.
func (b Broker) reachable(address string) string {
	host, port, err := net.SplitHostPort(address)
	if err != nil || !isEveryInterface(host) {
		return address
	}
	host = "127.0.0.1"
	if !slices.Contains(b.Hosts, host) {
		if i := slices.IndexFunc(b.Hosts, func(h string) bool { return !strings.HasPrefix(h, "*") }); i >= 0 {
			host = b.Hosts[i]
		}
	}
	return net.JoinHostPort(cmp.Or(hostOf(b.URL), host), port)
}

func withPort(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return address
	}
	standard := map[string]string{"mqtts": "8883", "mqtt": "1883", "https": "443"}[parsed.Scheme]
	return parsed.Scheme + "://" + net.JoinHostPort(parsed.Hostname(), cmp.Or(parsed.Port(), standard))
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

func isEveryInterface(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

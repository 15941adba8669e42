package config

import (
	"fmt"
	"net"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// binding is a port that something listens on. Its machine is empty for the local one.
type binding struct {
	key, machine, host string
	port               uint64
}

func (c checker) checkBrokers() {
	if len(c.Brokers) == 0 {
		c.add("brokers", "there is no broker; add one, as \"holdfast init\" writes it")
	}
	var bindings []binding
	for _, name := range c.BrokerNames() {
		key, broker := "brokers."+name, c.Brokers[name]
		if broker.External {
			c.checkExternalBroker(key, broker)
		} else {
			bindings = append(bindings, c.checkOwnBroker(key, broker)...)
		}
	}
	c.checkClashes(append(bindings, c.bind("console.address", "", c.Console.Address)...))
	c.checkBrokersDiffer()
}

func (c checker) checkExternalBroker(key string, broker Broker) {
	for _, own := range []string{"admin", "admin_url", "hosts", "listeners", "tenants"} {
		if c.has(child(key, own)) {
			c.add(child(key, own), "an external broker has only a url; remove this key, or set it to null in a --config file")
		}
	}
	if broker.URL == "" {
		c.add(key+".url", "an external broker needs a url; add one, such as mqtts://mqtt.example.com:8883")
	}
	c.checkURL(key+".url", broker.URL, "mqtts", "mqtt")
}

func (c checker) checkOwnBroker(key string, broker Broker) []binding {
	c.checkURL(key+".url", broker.URL, "mqtts")
	c.checkURL(key+".admin_url", broker.AdminURL, "https")
	for i, host := range broker.Hosts {
		if err := CheckHost(host); err != nil {
			c.add(element(key+".hosts", i), "%v", err)
		}
	}
	if len(broker.Listeners) == 0 {
		c.add(key+".listeners", "this broker has no listener; add one, such as mqtts: {address: 127.0.0.1:8883}, or \"external: true\" if it is another maker's")
		if broker.URL != "" && broker.Admin == "" {
			return nil
		}
	}
	machine := strings.ToLower(hostOf(broker.URL))
	if isLoopback(machine) {
		machine = ""
	}
	bindings := c.bind(key+".admin", machine, broker.Admin)
	servesIngest := false
	for _, name := range sortedKeys(broker.Listeners) {
		key, listener := key+".listeners."+name, broker.Listeners[name]
		c.checkAuth(key, listener)
		c.checkProtocol(key, listener)
		c.checkConnectTimeout(key+".connect_timeout", listener.ConnectTimeout)
		bindings = append(bindings, c.bind(key+".address", machine, listener.Address)...)
		servesIngest = servesIngest || listener.servesIngest() || c.isFaulty(key+".tls") || c.isFaulty(key+".protocol")
	}
	if !servesIngest && len(c.Routes) > 0 {
		c.add(key+".listeners", "ingest cannot read the routes, since it connects with a certificate; add a listener with tls: mutual and protocol: mqtt")
	}
	return bindings
}

func (c checker) checkProtocol(key string, listener Listener) {
	checkChoice(c, key+".protocol", listener.Protocol, ProtocolMQTT, ProtocolWebSocket, ProtocolHTTP)
	if listener.Protocol == ProtocolHTTP {
		c.checkHTTPListener(key, listener)
		return
	}
	if listener.Protocol == ProtocolMQTT && len(listener.Origins) > 0 {
		c.add(key+".origins", "only a WebSocket has an origin; remove this key, or write protocol: websocket")
	}
	for i, origin := range listener.Origins {
		_, site, hasScheme := strings.Cut(origin, "://")
		if !hasScheme {
			site = origin
		}
		if _, err := path.Match(origin, ""); err != nil || site == "" || strings.ContainsAny(site, "/ ") {
			c.add(element(key+".origins", i), "%q is not a site; write one such as https://app.example.com, with no path, or *.example.com", origin)
		}
	}
}

func (c checker) checkHTTPListener(key string, listener Listener) {
	if len(listener.Origins) > 0 {
		c.add(key+".origins", "no web page may publish by HTTP; remove this key, and give pages a listener with protocol: websocket")
	}
	if i := slices.Index(listener.Auth, AuthSCRAM); i >= 0 {
		c.add(element(key+".auth", i), "an HTTP request cannot carry SCRAM; write basic for passwords, with credentials of that kind")
	}
}

func (c checker) checkConnectTimeout(key string, timeout time.Duration) {
	if c.has(key) && !c.isFaulty(key) && (timeout < time.Second || timeout > maxConnectTimeout) {
		c.add(key, "write a time from 1s to 5m, such as 60s, or remove this key for %s", DefaultConnectTimeout)
	}
}

func (c checker) checkURL(key, address string, schemes ...string) {
	if address == "" {
		return
	}
	parsed, err := url.Parse(address)
	if err == nil && parsed.User != nil {
		c.add(key, "a broker's URL takes no user or password, since Holdfast signs in with a certificate; remove them")
		return
	}
	if err != nil || !slices.Contains(schemes, parsed.Scheme) || CheckHost(parsed.Hostname()) != nil || isEveryInterface(parsed.Hostname()) ||
		strings.Trim(parsed.Path, "/")+parsed.RawQuery+parsed.Fragment != "" || (parsed.Port() != "" && portNumber(parsed.Port()) == 0) {
		c.add(key, "this is not an address that others can dial; write %s://host:port", strings.Join(schemes, "://host:port or "))
	}
}

// CheckAddress says why nothing can listen on address.
func CheckAddress(address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil || portNumber(port) == 0 || (host != "" && CheckHost(host) != nil) {
		return fmt.Errorf("%q is not an address to listen on; write host:port with a port from 1 to 65535, such as 127.0.0.1:8883, or 0.0.0.0:8883 for every interface", address)
	}
	return nil
}

func portNumber(text string) uint64 {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return port
}

func (c checker) bind(key, machine, address string) []binding {
	if address == "" {
		c.add(key, "this is missing; add the host:port to listen on")
	} else if err := CheckAddress(address); err != nil {
		c.add(key, "%v", err)
	}
	if c.isFaulty(key) {
		return nil
	}
	host, port, _ := net.SplitHostPort(address)
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	return []binding{{key, machine, host, portNumber(port)}}
}

func (c checker) checkClashes(bindings []binding) {
	for i, b := range bindings {
		for _, a := range bindings[:i] {
			if a.machine == b.machine && a.port == b.port && (a.host == b.host || isEveryInterface(a.host) || isEveryInterface(b.host)) {
				c.add(b.key, "port %d is also that of %s (%s); choose another, or give brokers on separate hosts each their own url", b.port, a.key, c.position(a.key))
			}
		}
	}
}

// checkBrokersDiffer keeps ingest from connecting twice to one broker under one client ID.
func (c checker) checkBrokersDiffer() {
	seen := map[string]string{}
	for _, name := range c.BrokerNames() {
		broker := c.Brokers[name]
		address := strings.ToLower(broker.DialURL())
		if other, twice := seen[address]; twice && (broker.URL != "" || c.Brokers[other].URL != "") {
			c.add("brokers."+name+".url", "this is also where broker %s is reached; give each broker its own url", other)
		}
		seen[address] = name
	}
}

package config_test

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func initial() string { return string(must(config.Initial{}.Render())) }

func load(t *testing.T, base string, overlays ...string) (*config.Config, error) {
	t.Helper()
	source := config.Source{Dir: "data", Base: []byte(base)}
	for i, text := range overlays {
		path := filepath.Join(t.TempDir(), fmt.Sprintf("over%d.yaml", i))
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		source.Overlays = append(source.Overlays, path)
	}
	c, _, err := config.Load(source)
	return c, err
}

func TestInitialConfiguration(t *testing.T) {
	broker := func(admin, address string) config.Broker {
		return config.Broker{Admin: admin, Listeners: map[string]config.Listener{"mqtts": {Address: address, Protocol: "mqtt", TLS: "mutual", Auth: []config.AuthMethod{"x509"}}}}
	}
	want := &config.Config{
		Version:  1,
		Store:    config.Store{URL: "sqlite:" + filepath.Join("data", "holdfast.db")},
		Brokers:  map[string]config.Broker{"a": broker("127.0.0.1:9883", "127.0.0.1:8883"), "b": broker("127.0.0.1:9884", "127.0.0.1:8884")},
		Console:  config.Console{Address: "127.0.0.1:8080"},
		Limits:   config.DefaultLimits(),
		Drops:    config.Drops{Keep: 7 * 24 * time.Hour, Entries: 100_000},
		Commands: config.Commands{Filter: "+/+/commands/#", TTL: 168 * time.Hour, Keep: 720 * time.Hour, Pending: 1000, Timeout: 30 * time.Second},
		Link:     true,
		Channels: map[string]config.Channel{"telemetry": {
			Type: "append", Filter: "+/+/telemetry/#", Retention: config.Retention{Age: 168 * time.Hour, Bytes: 10 << 30}, Ack: "disk",
		}},
		Routes: map[string]config.Route{"telemetry": {Filter: "+/+/telemetry/#", Policy: "strict", Read: config.ReadRules{
			{Match: "+/+/telemetry/stock/#", ID: "none", Created: "received", Decode: true},
		}}},
		Roles: map[string]config.Role{
			"device":      {Type: "device", Publish: []string{"{tenant}/{name}/telemetry/#"}, Subscribe: []string{"{tenant}/{name}/commands/#"}, OnRefusal: "disconnect"},
			"application": {Type: "application", Publish: []string{"{tenant}/#"}, Subscribe: []string{"{tenant}/#"}, OnRefusal: "disconnect"},
			"stock": {
				Type: "device", Publish: []string{"{tenant}/{name}/telemetry/#"}, Subscribe: []string{"{tenant}/{name}/commands/#"}, OnRefusal: "record",
				Mount: config.Mount{Publish: "{tenant}/{name}/telemetry/stock/", Subscribe: "{tenant}/{name}/commands/"},
			},
		},
	}
	crlf := strings.ReplaceAll(initial(), "\n", "\r\n")
	for name, text := range map[string]string{
		"as written":    initial(),
		"CRLF and BOM":  "\uFEFF" + crlf,
		"UTF-16LE":      must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"UTF-16BE bare": must(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewEncoder().String(crlf)),
		"markers":       "---\n" + initial() + "---\n",
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestInitialChoicesSurviveYAML(t *testing.T) {
	const url = `mongodb://u:p%40#"x@h1,h2/db?a=b: c`
	c := must(load(t, string(must(config.Initial{StoreURL: url, PortOffset: 100, Hosts: []string{"mqtt.example.com"}}.Render()))))
	b := c.Brokers["b"]
	if c.Store.URL != url || b.DialURL() != "mqtts://127.0.0.1:8984" || b.AdminDialURL() != "https://127.0.0.1:9984" || c.Console.Address != "127.0.0.1:8180" ||
		!slices.Equal(b.CertificateHosts(), []string{"localhost", "127.0.0.1", "::1", "mqtt.example.com"}) {
		t.Errorf("got %+v", c)
	}
}

func TestOverlaysMergeInOrder(t *testing.T) {
	c := must(load(t, initial(),
		"brokers: {b: null}\nlimits: {receive_maximum: 5, disk: {budget: 1GB}}\nroles: {device: {publish: [x/#]}}",
		"# nothing but a comment\n",
		"limits: {receive_maximum: 7, max_packet_size: null}\nroles:\n  one: &base {publish: a}\n  two: {<<: *base, type: application}"))
	if !slices.Equal(c.BrokerNames(), []string{"a"}) {
		t.Errorf("brokers %v", c.BrokerNames())
	}
	if l := c.Limits; l.ReceiveMaximum != 7 || l.Disk != (config.Disk{Budget: 1e9, KeepFree: 128 << 20}) || l.MaxPacketSize != 64<<10 {
		t.Errorf("limits %+v", l)
	}
	if role := c.Roles["device"]; !slices.Equal(role.Publish, []string{"x/#"}) || len(role.Subscribe) != 1 {
		t.Errorf("device %+v", role)
	}
	if role := c.Roles["two"]; !slices.Equal(role.Publish, []string{"a"}) || role.Type != "application" {
		t.Errorf("two %+v", role)
	}
}

func TestVariablesAreValuesAndNeverYAML(t *testing.T) {
	const hostile = "x\"\nroles: {evil: {publish: ['#']}} ${OTHER}"
	t.Setenv("PASSWORD", hostile)
	t.Setenv("PORT", "7000")
	c := must(load(t, initial(), `
store: {url: mongodb://u:${PASSWORD}@db/holdfast} # ${UNSET} in a comment
console: {address: ${HOLDFAST_TEST_UNSET:-localhost}:${PORT}}
limits: {receive_maximum: ${PORT}}`))
	if c.Store.URL != "mongodb://u:"+hostile+"@db/holdfast" || len(c.Roles) != 3 || c.Console.Address != "localhost:7000" || c.Limits.ReceiveMaximum != 7000 {
		t.Errorf("got %+v", c)
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	t.Setenv("SECRET", "hunter2/#/")
	for _, overlay := range []string{
		"store: {url: ${SECRET}}", "store: {keep: ${SECRET}}", "routes: {telemetry: {filter: a${SECRET}, policy: ${SECRET}}}",
		"console: {address: ${SECRET}}", "brokers: {a: {hosts: [${SECRET}], url: ${SECRET}}}", "limits: {sessions: ${SECRET}}",
		"store: {url: mongo://u:hunter2@db}", "store: {keep: mongodb://u:hunter2@db}", "store: {url mongodb://u:hunter2@db}",
		"store: mongodb://u:hunter2@db", "brokers: {a: {url: mqtts://u:hunter2@host}}", "store: {url: *hunter2}",
	} {
		if _, err := load(t, initial(), overlay); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", overlay, err)
		}
	}
}

func TestAllProblemsAreReportedOnceWithTheirFiles(t *testing.T) {
	base := strings.Replace(initial(), "  max_packet_size:", "  max_paket_size:", 1)
	line := strings.Count(base[:strings.Index(base, "max_paket")], "\n") + 1
	_, err := load(t, base, "routes:\n  extra:\n    filtr: a/b\nstore:\n  keep: soon\n")
	problems, _ := errors.AsType[config.Problems](err)
	var got []string
	for _, p := range problems {
		got = append(got, fmt.Sprintf("%s:%d", filepath.Base(p.File), p.Line))
	}
	if want := []string{fmt.Sprintf("holdfast.yaml:%d", line), "over0.yaml:3", "over0.yaml:5"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v:\n%v", got, want, err)
	}
}

func TestUnits(t *testing.T) {
	for text, want := range map[string]config.Size{"0": 0, "65536": 65536, "64KiB": 65536, "64 kib": 65536, "10GB": 1e10, "1.5MiB": 3 << 19} {
		if got, err := config.ParseSize(text); got != want || err != nil {
			t.Errorf("%s: %d, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "64K", "1,5GB", "1.500", "9999999TiB", "0.0001KB", "1GB2"} {
		if got, err := config.ParseSize(text); err == nil {
			t.Errorf("size %q read as %d", text, got)
		}
	}
	for text, want := range map[string]time.Duration{"0": 0, "0s": 0, "168h": 168 * time.Hour, "7d": 168 * time.Hour, "1w": 168 * time.Hour, "1h30m": 90 * time.Minute, "1.5 h": 90 * time.Minute} {
		if got, err := config.ParseDuration(text); got != want || err != nil {
			t.Errorf("%s: %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "30", "-1h", "6M", "1mo", "1h30", "999999d", "106751d106751d"} {
		if got, err := config.ParseDuration(text); err == nil {
			t.Errorf("duration %q read as %s", text, got)
		}
	}
}

func TestWhereBrokersAreReached(t *testing.T) {
	listeners := map[string]config.Listener{"a-plain": {Address: ":1883", TLS: "none"}, "secure": {Address: "0.0.0.0:8883", TLS: "mutual"}}
	for want, broker := range map[string]config.Broker{
		"mqtts://127.0.0.1:8883 https://127.0.0.1:9883 [127.0.0.1]": {Admin: ":9883", Listeners: listeners},
		"mqtts://one:8883 https://one:9883 [one]":                   {Admin: ":9883", Listeners: listeners, URL: "mqtts://one/"},
		"mqtts://two:8883 https://[::1]:9883 [*.x two ::1]":         {Admin: "[::1]:9883", Listeners: listeners, Hosts: []string{"*.x", "two"}},
		"mqtts://one:1 https://ops:443 [one ops]":                   {Admin: ":9883", URL: "mqtts://one:1", AdminURL: "https://ops"},
	} {
		if got := fmt.Sprint(broker.DialURL(), " ", broker.AdminDialURL(), " ", broker.RequiredHosts()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAddressRangesInEverySpelling(t *testing.T) {
	c := must(load(t, initial(), `brokers: {a: {listeners: {mqtts: {allow: [10.1.2.3/8, 192.0.2.7, "::ffff:172.16.0.0/108", "2001:DB8::/32"], deny: 10.9.0.0/16}}}}`))
	for address, want := range map[string]bool{
		"10.200.0.1": true, "::ffff:10.0.0.1": true, "192.0.2.7": true, "172.17.0.1": true, "2001:db8::1%eth0": true,
		"192.0.2.8": false, "10.9.0.1": false, "::ffff:10.9.0.1": false, "::1": false,
	} {
		if got := c.Brokers["a"].Listeners["mqtts"].Admits(netip.MustParseAddr(address)); got != want {
			t.Errorf("%s: got %t", address, got)
		}
	}
}

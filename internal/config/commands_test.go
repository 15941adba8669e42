package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func TestWrongCommandsAreNamed(t *testing.T) {
	const base = "brokers: {a: {admin: '127.0.0.1:1', listeners: {m: {address: '127.0.0.1:2'}}}}\nchannels: {t: {filter: +/+/telemetry/#}}\n"
	for text, want := range map[string]string{
		"commands: {ttl: 1h}":                         "commands.filter: this is missing",
		"commands: {filter: +/commands/#}":            "exactly two levels that are +",
		"commands: {filter: $x/+/+}":                  "starts with $",
		"commands: {filter: +/+/#}":                   "overlaps \"+/+/telemetry/#\" of channels.t",
		"commands: {filter: c/+/x/+, ttl: 0}":         "every command needs an end",
		"commands: {filter: c/+/x/+, keep: 0}":        "1m or more",
		"commands: {filter: c/+/x/+, pending: 0}":     "cannot be turned off",
		"commands: {filter: c/+/x/+, timeout: 2h}":    "from 1s to 1h",
		"roles: {r: {type: application, expect: 1h}}": "only devices are recorded",
		"roles: {r: {expect: 1h}}":                    "only with commands",
		"commands: {filter: c/+/x/+}\nstore: {url: 'mongodb://db/holdfast'}\ntenants: {7: {collection: devices}}": "need the collection devices",
		"link: maybe": "true",
		"commands: {filter: c/+/x/+}\nroles: {r: {expect: 1}}": "such as",
	} {
		_, warnings, err := config.Load(config.Source{Dir: "data", Base: []byte(base + text)})
		if got := fmt.Sprint(err, warnings); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %q", text, got, want)
		}
	}
}

func TestTheFilterNamesTenantAndDevice(t *testing.T) {
	commands := config.Commands{Filter: "down/+/device/+/#"}
	if tenant, device, isCommand := commands.Addressee("down/1/device/pump/valve"); tenant != "1" || device != "pump" || !isCommand {
		t.Errorf("got %q, %q, %t", tenant, device, isCommand)
	}
	if _, _, isCommand := commands.Addressee("up/1/device/pump"); isCommand {
		t.Error("a topic outside the filter is a command")
	}
	if got := commands.FilterOf("1", "pump"); got != "down/1/device/pump/#" {
		t.Errorf("the device's filter is %s", got)
	}
}

func TestAnOverlayFromBeforeCommandsStillWorks(t *testing.T) {
	for _, overlay := range []string{
		"channels: {orders: {filter: +/+/commands/#}}",
		"brokers: {a: null, b: null, m: {external: true, url: 'mqtt://m'}}\nchannels: null",
	} {
		if c, err := load(t, initial(), overlay); err != nil || c.Commands.On() {
			t.Errorf("%q: got %v, want commands off", overlay, err)
		}
		if _, err := load(t, initial(), overlay+"\ncommands: {filter: +/+/commands/#}"); err == nil {
			t.Errorf("%q may also ask for commands", overlay)
		}
	}
}

package config_test

import (
	"strings"
	"testing"
)

func TestWrongConfigurations(t *testing.T) {
	for _, test := range []struct{ overlay, where, want string }{
		{"limits:\n  max_packet: 1", ":2", `nearest known key is "max_packet_size"`},
		{"Broker: {}", ":1", `nearest known key is "brokers"`},
		{"store:\n  keep: 0\n  keep: 9d", ":3", "already on line 2"},
		{"\nversion: 2\nnovelty: 1", ":2", "version 2, from a newer Holdfast"},
		{"version: 0", ":1", "write 1"},
		{"store:\n\tkeep: 0", ":2", "not tabs"},
		{"store:\n  keep: 0\n  url: sqlite:x\n keep_failed: 0\nlimits: {}", ":4", "indentation"},
		{"roles:\n  r:\n    type: device\n    publish: [{tenant}/#]\n", ":4", "quotes"},
		{"store: {}\n---\nstore: {}", ":3", "second YAML document"},
		{"version:\u00a01\nstore: {}", ":1", "no-break space"},
		{"version:\u00a01\n\nstore: {}", ":1", "no-break space"},
		{"```yaml\nstore: {}\n```", ":1", "from Markdown"},
		{"just words", ":1", "not a configuration"},
		{"store: &a {url: *a}", ":1", "aliases"},
		{"store: {}\n# caf\xe9", ":2", "save the file as UTF-8"},
		{"store:\n  url: ${HOLDFAST_TEST_UNSET}", ":2", "has no HOLDFAST_TEST_UNSET"},
		{"store:\n  url: ${oops", ":2", "starts no variable"},
		{"store: {url: postgres://db}", ":1", "mongodb://host"},
		{"store: {url: 'sqlite::memory:'}", ":1", "names no file"},
		{"store: {keep: 30}", ":1", "such as 30s"},
		{"store: {keep: 6d}", ":1", "shorter than the retention age of channel telemetry"},
		{"store: {keep: 900d}\nchannels: {telemetry: {retention: {age: 0}}}", ":1", "no retention age"},
		{"limits: {max_packet_size: 9MiB}", ":1", "to 8MiB"},
		{"limits: {receive_maximum: 0}", ":1", "1 to 65535"},
		{"limits: {receive_maximum: 65536}", ":1", "1 to 65535"},
		{"limits: {applications: -1}", ":1", "whole number"},
		{"limits: {max_keep_alive: 2d}", ":1", "up to 65535"},
		{"limits: {disk: {budget: 10}}", ":1", "give it a unit"},
		{"limits: {client_buffer: 1KiB}", ":1", "from limits.max_packet_size"},
		{"limits: {rate: {patience: 1h}}", ":1", "or less"},
		{"limits: {tenant: {journal: 10}}", ":1", "give it a unit"},
		{"limits: {memory: 512}", ":1", "512B is too little for a broker; write 128MiB or more, with a unit"},
		{"limits: {memory: 127MiB}", ":1", "128MiB or more"},
		{"limits: {memory: 2000TiB}", ":1", "no machine has this much"},
		{"limits: {tenant: {memory: 64}}\ntenants: {7: {keep: 0}}", ":1", "1MiB or more, with a unit"},
		{"tenants:\n  7: {quota: {memory: 1023KiB}}", ":2", "1MiB or more"},
		{"drops: {entries: 0}", ":1", "1 or more"},
		{"tenants:\n  acme: {keep: 0}", ":2", "UUID"},
		{"tenants:\n  007: {keep: 0}\n  7: {keep: 0}", ":3", "the same tenant"},
		{"brokers: {a: {listeners: {mqtts: {connect_timeout: 0}}}}", ":1", "from 1s to 5m"},
		{"brokers: {a: {listeners: {mqtts: {connect_timeout: 6m}}}}", ":1", "from 1s to 5m"},
		{"brokers: {a: {tenants: [acme]}}", ":1", "UUID"},
		{"brokers: {a: {listeners: {mqtts: {deny: [10.0.0.0/33]}}}}", ":1", "not an address or a range"},
		{"limits: {subscriptions: 0}", ":1", "1 or more"},
		{"channels:\n  x: {filter: a/#/b}", ":2", "last level"},
		{"channels:\n  x:\n    filter: #\n    ack: disk", ":2", "in quotes if it starts with #"},
		{"channels:\n  x: {filter: 1/#}", ":2", "overlaps"},
		{"channels:\n  x: {filter: a, type: log}", ":2", "write append"},
		{"channels:\n  x: {filter: a, type: latest, retention: {age: 1h}}", ":2", "only an append channel has retention"},
		{"channels:\n  x: {filter: a, type: queue, ack: stored}", ":2", "write ack: disk"},
		{"channels:\n  x: {filter: a, timeout: 5s}", ":2", "only a queue"},
		{"channels:\n  x: {filter: a, type: queue, timeout: 0}", ":2", "1s or more"},
		{"channels:\n  x: {filter: a, type: queue, max_attempts: 3}", ":2", "nowhere to go"},
		{"channels:\n  x: {filter: a, type: queue, dead_letter: x}", ":2", "no append channel named"},
		{"channels:\n  x: {filter: a/+, type: queue, dead_letter: y}\n  y: {filter: b/x}", ":2", "in the same order"},
		{"channels:\n  x: {filter: a, type: queue, dead_letter: y, max_attempts: 0}\n  y: {filter: b}", ":2", "from 1 to 1000"},
		{"channels: {x: {filter: a, type: queue}}\nroutes: {x: {filter: a}}", ":2", "within one append channel"},
		{"brokers:\n  a: {listeners: {w: {address: ':1', protocol: ws}}}", ":2", "mqtt or websocket or http"},
		{"brokers:\n  a: {listeners: {h: {address: ':1', protocol: http, origins: [x]}}}", ":2", "no web page may publish by HTTP"},
		{"brokers:\n  a: {listeners: {h: {address: ':1', protocol: http, tls: server, auth: [basic, scram]}}}", ":2", "cannot carry SCRAM"},
		{"brokers:\n  a: {listeners: {h: {address: ':1', protocol: http, tls: none}}}", ":2", "write auth: [basic]"},
		{"brokers:\n  c: {admin: ':1', listeners: {h: {address: ':2', protocol: http}}}", ":2", "protocol: mqtt"},
		{"brokers:\n  a: {listeners: {mqtts: {origins: [x]}}}", ":2", "only a WebSocket"},
		{"brokers:\n  a: {listeners: {w: {address: ':1', protocol: websocket, origins: ['https://x/app']}}}", ":2", "with no path"},
		{"brokers:\n  c: {admin: ':1', listeners: {w: {address: ':2', protocol: websocket}}}", ":2", "protocol: mqtt"},
		{"channels:\n  - filter: a", ":1", "named entries"},
		{"channels:\n  telemetry: {ack: stored}\nroutes: {telemetry: {filter: +/+/telemetry/+/#}}", ":2", "do not cover"},
		{"routes:\n  x: {filter: 1/+/telemetry}", ":2", "overlaps"},
		{"routes:\n  x: {filter: +/+/events}", ":2", "within one append channel"},
		{"routes:\n  telemetry: {filter: $share/g/a}", ":2", "no $share"},
		{"routes:\n  telemetry: {policy: lax}", ":2", "strict or lenient"},
		{"routes:\n  telemetry: {decode: maybe}", ":2", "true nor false"},
		{"routes:\n  telemetry: {tenant_level: 5}", ":2", "only 4 levels"},
		{"routes:\n  telemetry: {tenant_level: 3}", ":2", "never a tenant"},
		{"routes:\n  telemetry: null\n  a/b: {filter: +/+/telemetry}", ":3", "not usable as a name"},
		{"roles:\n  r:\n    publish:\n      - a\n      - dev-{name}/x", ":5", "whole level"},
		{"roles:\n  r: {deny: ['{device}']}", ":2", "{tenant} and {name}"},
		{"roles:\n  ingest: {publish: [a]}", ":2", "built in"},
		{"brokers: {}\nconsole: {address: 8080}", ":2", "host:port"},
		{"brokers:\n  b: {admin: 0.0.0.0:8883}", ":2", "port 8883 is also that of brokers.a.listeners.mqtts.address"},
		{"console:\n  address: localhost:9884", ":2", "port 9884"},
		{"brokers:\n  a: {listeners: {p: {address: ':1883', tls: none}}}", ":2", "auth: [anonymous]"},
		{"brokers:\n  a: {listeners: {mqtts: {auth: [anonymous]}}}", ":2", "auth: [x509]"},
		{"brokers:\n  a: {hosts: ['x:1']}", ":2", "no scheme or port"},
		{"brokers:\n  a: {url: tcp://x:1}", ":2", "mqtts://host:port"},
		{"brokers:\n  c: {external: true}", ":2", "needs a url"},
		{"brokers:\n  c: {external: true, url: mqtts://x, admin: ':1'}", ":2", "only a url"},
		{"brokers:\n  c: {url: mqtts://x}", ":2", "external: true"},
		{"brokers:\n  c: {external: true, url: mqtts://127.0.0.1}", ":2", "also where broker a is reached"},
	} {
		_, err := load(t, initial(), test.overlay)
		if err == nil || !strings.Contains(err.Error(), "over0.yaml"+test.where+": ") || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q\n got %v\nwant one problem at %s with %q", test.overlay, err, test.where, test.want)
		}
	}
}

func TestRightConfigurations(t *testing.T) {
	for _, overlay := range []string{
		"store: {keep: 7d}",
		"limits: {memory: 128MiB, tenant: {memory: 1MiB}}\ntenants: {7: {quota: {memory: 0}}}",
		"channels: {state: {type: latest, filter: +/+/state}, jobs: {type: queue, filter: +/+/jobs/#, dead_letter: dead}, dead: {filter: +/+/dead/#}}",
		"brokers: {a: {listeners: {gateways: {address: ':8480', protocol: http, tls: server, auth: [x509, basic]}}}}",
		"brokers: {a: {listeners: {browser: {address: ':8443', protocol: websocket, origins: ['https://*.example.com', 'localhost:3000']}}}}",
		"limits: {max_packet_size: 8MiB, receive_maximum: 65535, max_keep_alive: 60}",
		"store: {keep: 7d}\nchannels: {unrouted: {filter: x, retention: {age: 0}}}",
		"channels: {telemetry: {ack: stored}}\nroutes: {telemetry: {filter: +/+/telemetry}, deep: {filter: +/+/telemetry/+/#, tenant_level: 1}}",
		"roles: {anonymous: {subscribe: [public/#]}}\nbrokers: {a: {listeners: {plain: {address: ':1883', tls: none, auth: anonymous}}}}",
		"brokers: {a: null, b: null, m: {external: true, url: 'mqtt://m'}}\nchannels: null",
		"brokers:\n  a: {url: mqtts://one}\n  b: {url: mqtts://two, admin: 127.0.0.1:9883, listeners: {mqtts: {address: 127.0.0.1:8883}}}",
	} {
		if _, err := load(t, initial(), overlay); err != nil {
			t.Errorf("%q: %v", overlay, err)
		}
	}
}

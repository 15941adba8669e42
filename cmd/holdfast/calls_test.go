package main

import (
	"os"
	"strings"
	"testing"
)

func TestWrongCalls(t *testing.T) {
	s := newSite(t).initialized()
	for call, text := range map[string]string{
		"":                                    "up",
		"mesages":                             "messages",
		"certs":                               "issue, list",
		"certs burn":                          "unknown command",
		"completion tcsh":                     "unknown command",
		"status --loud":                       "unknown flag",
		"status --log-level loud":             "debug, info",
		"status --dir absent":                 "holdfast init",
		"certs issue --tenant 1":              "the holder's name",
		"certs issue x":                       "--tenant 1",
		"certs issue x --tenant acme":         "UUID",
		"certs issue ../x --tenant 1":         "paths",
		"certs issue x --tenant 1 --role god": "application, device",
		"broker":                              "[a, b]",
		"broker --name c":                     "[a, b]",
		"ingest --name a/b":                   "not usable as a name",
		"dedupe --metrics 9100":               "host:port",
		"messages --limit -1":                 "0 for all",
		"messages --tenant acme":              "UUID",
		"messages --topic a/#/b":              "last level",
		"messages --since 03/04/2026":         "2026-03-01",
		"messages --since 1h --until 2h":      "counts back",
		"messages --follow --until 1h":        "leave one out",
		"failed --reason bad":                 "missing_id",
		"failed retry --entry 12":             "_id",
		"pub --topic a/# {}":                  "wildcards",
		"pub --name other {}":                 "certs issue other",
		"pub":                                 "no JSON",
		"pub --id 7 {}{}":                     "one message",
		"health --live":                       "--metrics",
		"seek telemetry --to floor":           "--route",
		"seek telemetry --route telemetry":    "--to",
	} {
		if c := s.start(strings.Fields(call)...).exits(exitUsage, text); c.stdout.String() != "" {
			t.Errorf("a wrong call wrote to standard output: %s", c)
		}
	}
}

func TestVersionAndCompletion(t *testing.T) {
	s := newSite(t).withEnv("HOLDFAST_VERSION=latest")
	s.start("version").exits(0, "holdfast "+testVersion+" ")
	s.start("--version").exits(0, "holdfast "+testVersion+" ")
	s.start("completion", "bash").exits(0, "__start_holdfast")
	s.start("__complete", "certs", "i").exits(0, "issue")
}

func TestVariablesStandForFlags(t *testing.T) {
	s := newSite(t).withEnv("HOLDFAST_DIR=other\r", "HOLDFAST_HOSTS=mqtt.example.com, 192.0.2.7", "HOLDFAST_STORE=")
	s.ok("init")
	s.ok("init")
	s.withEnv("HOLDFAST_TENANT=1").ok("certs", "issue", "sensor-1")
	listed := s.withEnv("HOLDFAST_LIMIT=1").rows("certs", "list", "--limit", "0", "--tenant", "system")
	want(t, "certificates", len(listed), 4)
	want(t, "certificates with the hosts", strings.Count(column(listed, "hosts"), "mqtt.example.com 127.0.0.1 ::1 192.0.2.7"), 2)
	want(t, "a device's hosts", column(s.rows("certs", "list", "--tenant", "01"), "hosts"), "<nil>")
	s.withEnv("HOLDFAST_LIMIT=many").start("certs", "list").exits(exitUsage, "HOLDFAST_LIMIT")

	files := s.write("one.yaml", "brokers: {b: null}") + string(os.PathListSeparator) + s.write("two.yaml", "roles: {application: null}")
	s.withEnv("HOLDFAST_CONFIG="+files).start("config", "check").exits(0, "brokers: 1", "roles: 2")
}

func TestConfigCheck(t *testing.T) {
	s := newSite(t).initialized()
	text, err := os.ReadFile(s.path("holdfast.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	s.write(defaultDir+"/holdfast.yaml", "\uFEFF"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	want(t, "warnings", s.start("config", "check").exits(0, "valid").stderr.String(), "")
	s.start("config", "check", "--config", s.write("slash.yaml", "channels:\r\n  x: {filter: /a}")).exits(0, "slash.yaml:2", "leading slash")
	for _, call := range []string{"config check", "up", "ingest"} {
		s.start(append(strings.Fields(call), "--config", s.write("wrong.yaml", "limits:\r\n  max_packet: 1"))...).exits(exitUsage, "wrong.yaml:2", `"max_packet_size"`)
	}
}

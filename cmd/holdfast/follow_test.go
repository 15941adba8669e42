package main

import (
	"os"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

const tookRoutes = "took the routes from the configuration"

// configure replaces text in the configuration.
func (s site) configure(old, next string) {
	s.t.Helper()
	text, err := os.ReadFile(s.path("holdfast.yaml"))
	storetest.Must(s.t, err)
	want(s.t, "the configuration has "+old, strings.Contains(string(text), old), true)
	storetest.Must(s.t, os.WriteFile(s.path("holdfast.yaml"), []byte(strings.Replace(string(text), old, next, 1)), 0o600))
}

func (s site) publishPlain(payload string) {
	s.t.Helper()
	s.asSensor("mosquitto_pub", "-t", "1/sensor-1/telemetry", "-m", payload).exits(exitSuccess)
}

func TestUpTakesUpAChangedPolicyAndReloadSaysSo(t *testing.T) {
	s := newSite(t).initialized()
	up := s.up()
	s.configure("policy: strict", "policy: lax")
	up.awaits("the routes stay as they are")
	s.configure("policy: lax", "policy: lenient")
	s.start("reload").exits(exitSuccess, "changed: routes", "Workers are not asked")
	up.awaits(tookRoutes + `" role=dedupe`)
	s.publishPlain("21.5")
	s.until(`"messages":1`, "status", "--json")
	want(t, "failed", len(s.rows("failed")), 0)
	up.stop()
}

func TestWorkersFollowARenamedRoute(t *testing.T) {
	s := newSite(t).initialized()
	s.start("broker", "--name", "a").awaits("msg=ready")
	ingest, dedupe := s.start("ingest", "--name", "1"), s.start("dedupe", "--name", "1")
	ingest.awaits("msg=subscribed")
	dedupe.awaits("msg=ready")
	s.configure("telemetry:\n    filter: +/+/telemetry/#\n    policy: strict", "renamed:\n    filter: +/+/telemetry/#\n    policy: lenient")
	ingest.awaits(tookRoutes)
	dedupe.awaits(tookRoutes)

	// The broker has the old route until it reloads.
	s.publishPlain("on the old route")
	s.until("telemetry", "failed")
	s.start("reload", "--broker", "a").exits(exitSuccess, "changed: routes", "Workers are not asked")
	s.publishPlain("on the new route")
	s.until(`"messages":1`, "status", "--json")
	ingest.awaits("the route has left the configuration and the broker").stop()
	want(t, "failed", len(s.rows("failed")), 1)
}

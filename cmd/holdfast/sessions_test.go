package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestSessionsAndChannels(t *testing.T) {
	s := newSite(t).initialized()
	s.ok("certs", "issue", "sensor-1", "--tenant", "1", "--role", "application", "--force")
	up := s.up()
	reader := s.asSensor("mosquitto_sub", "-i", "billing", "-c", "-x", "600", "-t", "1/+/telemetry/#")
	s.until("1/+/telemetry/# (QoS 2)", "sessions", "show", "billing").exits(0, "connected since", "application")
	want(t, "tenant 1", column(s.rows("sessions", "--tenant", "1"), "clientId"), "billing")
	own := strings.Fields(column(s.rows("sessions", "list", "--tenant", "system", "--broker", "b"), "clientId"))
	slices.Sort(own)
	want(t, "ingest's", strings.Join(own, " "), "ingest-local-_commands ingest-local-_presence ingest-local-telemetry")
	s.start("sessions", "show", "nobody").exits(1, "no session")
	s.start("sessions", "disconnect", "").exits(exitUsage, "empty")

	before := column(s.rows("sessions", "show", "billing"), "since")
	want(t, "disconnected on", column(s.rows("sessions", "disconnect", "billing"), "broker"), "a")
	want(t, "still the same connection", column(s.rows("sessions", "show", "billing"), "since") == before, false)
	// This client connects again by itself.
	if err := reader.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	<-reader.ended
	s.until("offline since", "sessions", "show", "billing")

	s.ok("pub", "{}{}", "--name", "sensor-1")
	channels := s.rows("channels", "--broker", "a")
	want(t, "the lag of billing in "+column(channels, "consumers"), strings.Contains(column(channels, "consumers"), "lag:2 name:billing"), true)
	s.start("channels").exits(0, "FLOOR", "billing", "offline")
	want(t, "would skip", column(s.rows("seek", "telemetry", "--client", "billing", "--to", "end", "--dry-run"), "discarded"), "2")
	moves := s.rows("seek", "telemetry", "--client", "billing", "--to", "end")
	want(t, "moved on", column(moves, "broker"), "a")
	want(t, "skipped", column(moves, "discarded"), "2")
	want(t, "in the ledger", column(s.rows("drops", "--reason", "discarded", "--client", "billing"), "drops"), "2")
	want(t, "billing lags", strings.Contains(column(s.rows("channels"), "consumers"), "lag:0 name:billing"), true)
	s.start("sessions", "remove", "--name", "sensor-1", "--tenant", "2").exits(1, "no session")
	s.start("sessions", "remove", "--name", "sensor-1", "--tenant", "1").exits(0, "sessions removed")
	want(t, "sessions left", len(s.rows("sessions", "--tenant", "1")), 0)
	up.stop()
}

func TestDisconnectDoesNotGuessTheTenant(t *testing.T) {
	s := newSite(t).initialized()
	s.ok("certs", "issue", "sensor-1", "--tenant", "2")
	up := s.up()
	for _, tenant := range []string{"1", "2"} {
		s.startProgram(testenv.Program(t, "mosquitto_sub"), append(s.mosquittoFlags(tenant), "-i", "shared", "-t", tenant+"/sensor-1/commands/#")...)
		s.until("commands", "sessions", "show", "shared", "--tenant", tenant)
	}
	s.start("sessions", "disconnect", "shared").exits(1, "--tenant")
	want(t, "disconnected", column(s.rows("sessions", "disconnect", "shared", "--tenant", "2"), "tenant"), "2")
	up.stop()
}

func TestCommandsRefuseAnotherBrokerAtTheAddress(t *testing.T) {
	s := newSite(t).initialized()
	broker := s.start("broker", "--name", "a").awaits("msg=ready")
	crossed := s.write("crossed.yaml", fmt.Sprintf("brokers: {b: {admin_url: 'https://127.0.0.1:%d'}}", config.DefaultAdminPort+s.offset))
	s.start("seek", "telemetry", "--route", "telemetry", "--to", "floor", "--broker", "b", "--config", crossed).exits(1, `answered by broker "a"`)
	s.ok("init", "--dir", "other", "--port-offset", strconv.Itoa(s.offset))
	s.start("channels", "--dir", "other", "--broker", "a").exits(1, "one CA")
	broker.stop()
}

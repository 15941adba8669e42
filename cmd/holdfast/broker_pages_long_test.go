//go:build long

package main

import (
	"strings"
	"testing"
)

func TestLongTheBrokersListsPageByCursor(t *testing.T) {
	s := newSite(t).initialized()
	s.ok("certs", "issue", "sensor-1", "--tenant", "1", "--role", "application", "--force")
	broker := s.start("broker", "--name", "a").awaits("msg=ready")
	// A broker's container has this variable, which is no filter.
	s = s.withEnv("HOLDFAST_NAME=a", "HOLDFAST_BROKER=a")
	visit := func(id string) {
		s.asSensor("mosquitto_sub", "-i", id, "-c", "-x", "600", "-t", "1/+/telemetry/#", "-E").exits(0)
		s.asSensor("mosquitto_pub", "-i", id, "-c", "-x", "600", "-t", "2/"+id, "-m", "{}").exits(0)
	}
	for _, list := range []string{"sessions", "drops"} {
		for _, id := range []string{"dev-1", "dev-2", "dev-3"} {
			visit(id)
		}
		first := s.start(list, "--search", "DEV", "--limit", "2").exits(0, "dev-2", "dev-3", "--cursor")
		cursor := cursorPattern.FindStringSubmatch(first.String())[1]
		visit("dev-1")
		want(t, "the second page of "+list, column(s.rows(list, "--search", "DEV", "--cursor", cursor), "clientId"), "dev-1")
		s.start(list, "--search", "other", "--cursor", cursor).exits(exitUsage, "another filter")
	}
	want(t, "devices", len(s.rows("sessions", "--type", "device")), 0)

	first := s.start("channels", "--search", "DEV", "--limit", "2").exits(0, "dev-1", "dev-2", "sensor-1")
	second := s.ok("channels", "--search", "DEV", "--cursor", cursorPattern.FindStringSubmatch(first.String())[1])
	want(t, "the second page of consumers: "+second, strings.Count(second, "dev-") == 1 && strings.Contains(second, "dev-3"), true)
	want(t, "strays", column(s.rows("conformance", "--search", "SENSOR"), "name"), "sensor-1")
	for _, name := range []string{"valve", "boiler"} {
		s.ok("certs", "issue", name, "--tenant", "1")
		files := s.path("pki/1/" + name)
		s.asSensor("mosquitto_pub", "--cert", files+".pem", "--key", files+".key", "-q", "1", "-t", "1/"+name+"/telemetry", "-m", "{}").exits(0)
	}
	want(t, "the latest strays", s.walkByTwo("name", func() { visit("dev-1") }, "conformance"), "valve boiler | sensor-1")
	s.start("sessions", "disconnect", "dev-1", "--name", "other").exits(1, "no session")
	s.start("seek", "telemetry", "--client", "dev-1", "--name", "other", "--to", "end").exits(1, "no such consumer")
	broker.stop()
}

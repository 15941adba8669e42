package main

import (
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestTraceAndAudit(t *testing.T) {
	s := newSite(t).initialized()
	s.start("audit").exits(exitFailure, "broker a was not audited", "broker b was not audited")
	up := s.up()
	id := strings.TrimSpace(s.ok("pub", "{}", "--broker", "b"))
	s.ok("pub", "{}", "--id", "7", "--broker", "a")
	s.until(`"messages":2`, "status", "--json")

	trace := []string{"trace", strings.ToUpper(id), "--tenant", "01", "--timeout", "1m"}
	s.start(trace...).exits(exitSuccess, "message "+id+" of tenant 1 is stored", "1/sensor-1/telemetry", "searched: broker b, channel telemetry")
	want(t, "the ID in JSON", column(s.rows(trace...), "id"), id)
	s.start("trace", id, "--tenant", "2").exits(exitFailure, "holdfast drops")
	s.start("audit").exits(exitSuccess, "the books balance: each of 2 records")
	want(t, "balanced", column(s.rows("audit", "--broker", "a", "--route", "telemetry", "--since", "1h"), "balanced"), "true")

	storetest.Open(t, "sqlite:"+s.path("holdfast.db")).Tamper(`DELETE FROM messages WHERE id = '`+id+`'`, nil)
	s.start("audit").exits(exitFailure, id, "1 of 2 records have no state", "holdfast seek")
	lines := parseRows(t, s.start("audit", "--json").exits(exitFailure).stdout.String())
	want(t, "the record, and then the report", column(lines[:1], "id")+" "+column(lines[1:], "balanced"), id+" false")
	s.start(trace...).exits(exitSuccess, "is missing")
	up.stop()
	s.start("trace", "7", "--tenant", "1", "--timeout", "1m").exits(exitSuccess, "is stored", "incomplete: broker a")
}

func TestWrongCallsOfTraceAndAudit(t *testing.T) {
	s := newSite(t).initialized()
	for call, words := range map[string]string{
		"trace 7": "--tenant", "trace --tenant 1": "the message's ID", "trace seven --tenant 1": "neither a UUID",
		"trace 7 --tenant 1 --since 1h --until 2h": "not before", "audit --broker c": "choose from [a, b]", "audit --route x": "choose from [telemetry, _commands]",
		"audit --since 2199-01-01": "in the future", "verify --since 2199-01-01": "in the future",
	} {
		s.start(strings.Fields(call)...).exits(exitUsage, words)
	}
}

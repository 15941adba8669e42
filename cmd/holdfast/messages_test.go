package main

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestPubAccountsForEveryLine(t *testing.T) {
	s := newSite(t).initialized()
	s.start("pub", "{}", "--timeout", "300ms").exits(1, "no broker acknowledged line 1", "holdfast up")
	up := s.up()
	input := "\uFEFF{\"i\":1}\r\n{\"i\":\r\n\r\noops}\r\n{\"i\":2,\"big\":\"" + strings.Repeat("x", 70_000) + "\"}\r\n{\"i\":3}\r\n"
	pub := s.withInput(input).start("pub").exits(1, "lines 2-4", "line 5", "too large", "2 not published, 2 acknowledged")
	want(t, "acknowledged", pub.stdout.String(), "1\n3\n")
	s.start("pub", "{}", "--topic", "2/sensor-1/telemetry").exits(1, "refused")
	s.ok("certs", "issue", "billing", "--tenant", "1", "--role", "application")
	s.start("pub", "{}", "--name", "billing", "--topic", "1/sensor-1/notes").exits(0, "not stored")
	s.until(`"id":"1"`, "messages", "--json")
	s.until(`"id":"3"`, "messages", "--json")
	up.stop()
	stored := strings.Fields(column(s.rows("messages"), "id"))
	slices.Sort(stored) // dedupe stores batches side by side, so in no fixed order
	want(t, "stored", strings.Join(stored, " "), "1 3")
}

func TestMessagesFilters(t *testing.T) {
	s := newSite(t).initialized()
	s.ok("certs", "issue", "sensor-2", "--tenant", "2")
	up := s.up()
	s.start("pub", "{}").exits(exitUsage, "--tenant 2 --name sensor-2")
	for _, call := range []string{"--id 1 --tenant 1", "--id 2 --tenant 1 --topic 1/sensor-1/telemetry/boiler --gzip --broker b", "--id 3 --name sensor-2"} {
		id := strings.TrimSpace(s.ok(append(strings.Fields("pub "+call), `{"note":"\u001b[2J"}`)...))
		s.until(`"id":"`+id+`"`, "messages", "--json")
	}
	up.stop()
	second := column(s.rows("messages", "--id", "2"), "storedAt")
	for filters, ids := range map[string]string{
		"": "1 2 3", "--limit 2": "2 3", "--tenant 02": "3", "--tenant 1 --limit 1": "2", "--topic +/+/+/boiler": "2",
		"--since " + second: "2 3", "--until " + second: "1", "--since 1h": "1 2 3", "--until 1h": "",
	} {
		want(t, filters, column(s.rows(strings.Fields("messages "+filters)...), "id"), ids)
	}
	want(t, "readable payloads", strings.Count(s.ok("messages"), `"note":"\u001b[2J"`), 3)
	s.start("messages", "--tenant", "9").exits(0, "no messages")
}

func TestFailedAndRetry(t *testing.T) {
	s := newSite(t).initialized()
	up := s.up()
	s.asSensor("mosquitto_pub", "-t", "1/sensor-1/telemetry", "-m", `{"c":1700000000}`).exits(0)
	s.asSensor("mosquitto_pub", "-t", "1/sensor-1/telemetry", "-m", `{"i":7}`).exits(0)
	s.until("missing_created", "failed").exits(0, "missing_id")
	s.start("status").exits(0, "holdfast is ok", "2 in failed")
	up.stop()

	s.start("failed", "retry").exits(0, "0 stored", "2 failed again")
	want(t, "attempts", column(s.rows("failed"), "attempts"), "2 2")
	s = s.withEnv("HOLDFAST_CONFIG=" + s.write("lenient.yaml", "routes: {telemetry: {policy: lenient}}"))
	s.start("failed", "retry", "--entry", column(s.rows("failed", "--reason", "missing_created"), "_id")).exits(0, "1 stored")
	want(t, "stored", column(s.rows("messages"), "id"), "7")
	want(t, "left", column(s.rows("failed"), "reason"), "missing_id")
}

func TestSeekRefillsALostDatabase(t *testing.T) {
	s := newSite(t).initialized()
	up := s.up()
	s.ok("pub", "{}", "--id", "1", "--broker", "a")
	s.ok("pub", "{}", "--id", "2", "--broker", "b")
	s.until(`"messages":2`, "status", "--json")
	up.stop()
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.RemoveAll(s.path("holdfast.db" + suffix)); err != nil {
			t.Fatal(err)
		}
	}
	up = s.up()
	want(t, "stored after the loss", len(s.rows("messages")), 0)
	want(t, "moved", column(s.rows("seek", "telemetry", "--route", "telemetry", "--to", "floor"), "broker"), "a b")
	s.until(`"messages":2`, "status", "--json")
	s.start("seek", "telemetry", "--route", "other", "--to", "floor").exits(1, "no such consumer")
	up.stop()
}

func TestSeekForwardNeedsDiscard(t *testing.T) {
	s := newSite(t).initialized()
	broker := s.start("broker", "--name", "a").awaits("msg=ready")
	s.ok("pub", "{}{}{}")
	want(t, "backlog", strings.Contains(s.ok("status", "--json"), `"backlog":3`), true)
	seek := strings.Fields("seek telemetry --route telemetry --to end --broker a")
	s.start(seek...).exits(1, "discard")
	want(t, "discarded", column(s.rows(append(seek, "--discard")...), "discarded"), "3")
	broker.stop()
}

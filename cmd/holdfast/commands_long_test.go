//go:build long

package main

import (
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestLongWrongCallsOnCommands(t *testing.T) {
	s := newSite(t).initialized()
	for _, call := range []string{"send pump --tenant 1 x", "commands", "commands cancel 7", "devices"} {
		s.withCommands("null").start(strings.Fields(call)...).exits(exitUsage, "commands are off", "holdfast reload")
	}
	s = s.withCommands(commandsOn)
	for call, text := range map[string]string{
		"send pump --tenant 1":  "two arguments",
		"send pump x":           "--tenant",
		"send a/b --tenant 1 x": "without /",
		"send pump --tenant 1 --topic 1/valve/commands/open x": "1/pump/commands/#",
		"send pump --tenant 1 --ttl 0s x":                      "positive",
		"send pump --tenant 1 --qos 3 x":                       "0, 1 or 2",
		"send pump --tenant 1 --property a x":                  "name=value",
		"send pump --tenant 1 --timeout 5s x":                  "--wait",
		"commands --device pump":                               "give the tenant",
		"commands --state lost":                                "pending delivered",
		"commands cancel --tenant 1 --yes":                     "by their IDs",
		"devices --online --offline":                           "both",
		"devices --overdue":                                    "expect",
		"seek _commands --to floor":                            "--route",
		"audit --route _presence":                              "not audited",
	} {
		if c := s.start(strings.Fields(call)...).exits(exitUsage, text); c.stdout.String() != "" {
			t.Errorf("a wrong call wrote to standard output: %s", c)
		}
	}
	s.withInput(strings.Repeat("x", 1<<20)).start("send", "pump", "--tenant", "1", "-").exits(exitUsage, "too large")
	s.start("send", "pump", "--tenant", "1", "--wait", "--timeout", "100ms", "--json", "x").exits(exitFailure, "still pending", `"state":"pending"`)
	s.ok("send", "pump", "--tenant", "1", "x")
	s.ok("send", "pump", "--tenant", "1", "x")
	s.start("send", "pump", "--tenant", "1", "x").exits(exitFailure, "queue is full")
	want(t, "outcomes", column(s.rows("commands", "cancel", "--tenant", "1", "--device", "pump", "--yes"), "outcome"), "cancelled cancelled cancelled")
}

func TestLongAnOperatorFollowsACommandToItsDevice(t *testing.T) {
	s := newSite(t).initialized().withCommands(commandsOn)
	up := s.up("--no-console")
	device := s.asSensor("mosquitto_sub", "-t", "1/sensor-1/commands/#", "-C", "1")
	s.until(`"online":true`, "devices", "--json")
	id := strings.TrimSpace(s.start("send", "sensor-1", "--tenant", "1", "--wait", "open").exits(0, "delivered").stdout.String())
	device.exits(0, "open")
	s.start("trace", id, "--tenant", "1").exits(0, "is delivered", "accepted: by send")
	s.start("commands", "cancel", id).exits(exitFailure, "had finished already, as delivered")

	rows := parseRows(t, s.until(`"online":false`, "devices", "--json", "--silent", "1ms").stdout.String())
	for field, wanted := range map[string]string{"tenant": "1", "name": "sensor-1", "broker": "a", "silent": "true", "lastMessage": "<nil>"} {
		want(t, field, column(rows, field), wanted)
	}
	s.until("holdfast is ok", "status").exits(0, "dispatch", "PENDING COMMANDS", "_commands")

	// A benchmark's publishers are no devices of the installation.
	s.ok("bench", "--publishers", "3", "--messages", "30")
	s.start("purge", "--tenant", "1", "--yes").exits(0, "1 from commands, 1 from devices")
	up.stop()
	want(t, "devices that are left", column(s.rows("devices"), "name"), "")
}

func TestLongCancellingAnIDThatSeveralCommandsHave(t *testing.T) {
	s := newSite(t).initialized().withCommands(commandsOn)
	s.ok("send", "pump", "--tenant", "1", "--id", "7", "a")
	s.ok("send", "pump", "--tenant", "1", "--id", "7", "b")
	s.start("commands", "cancel", "7").exits(exitUsage, "2 pending commands have the ID", "--yes")
	want(t, "with --yes", column(s.rows("commands", "cancel", "7", "--yes"), "outcome"), "cancelled cancelled")
	s.ok("send", "pump", "--tenant", "1", "--id", "7", "c")
	want(t, "beside finished ones", column(s.rows("commands", "cancel", "7"), "outcome"), "cancelled")
}

func TestLongADrainWaitsForAPublishedCommand(t *testing.T) {
	s := newSite(t).initialized().withCommands(commandsOn)
	s.ok("certs", "issue", "app", "--tenant", "1", "--role", "application")
	s.start("broker", "--name", "a")
	s.until(`"broker":"a"`, "channels", "--json")
	if c := s.start("pub", "{}", "--name", "app", "--broker", "a", "--topic", "1/sensor-1/commands").exits(exitSuccess); strings.Contains(c.stderr.String(), "no route") {
		t.Errorf("pub warns that a command is not stored: %s", c)
	}
	s.start("drain", "a", "--force", "--timeout", "100ms").exits(exitFailure, "ingest has yet to take")
	s.start("ingest", "--name", "1")
	s.start("drain", "a", "--force").exits(exitSuccess, "its backlog is stored")
	want(t, "the command", column(s.rows("commands"), "state"), "pending")
}

func TestLongABackupThatMayNotReadTheCommandsFails(t *testing.T) {
	server := testenv.StartAuthenticatedMongod(t)
	storetest.Open(t, server.URL()).PutCommands(storetest.Command("pump", 1))
	db := testenv.MongoDatabase(t, server.URL())
	privileges := []bson.M{{"resource": bson.M{"db": db.Name(), "collection": ""}, "actions": []string{"listCollections"}}}
	for _, name := range []string{"inbox", "messages", "failed", "workers", "canaries", "meta", "subscriptions"} {
		actions := []string{"find", "insert", "update", "remove", "createIndex", "listIndexes"}
		privileges = append(privileges, bson.M{"resource": bson.M{"db": db.Name(), "collection": name}, "actions": actions})
	}
	storetest.Must(t, db.RunCommand(t.Context(), bson.D{{Key: "createRole", Value: "named"}, {Key: "roles", Value: bson.A{}}, {Key: "privileges", Value: privileges}}).Err())
	storetest.Must(t, db.RunCommand(t.Context(), bson.D{{Key: "createUser", Value: "named"}, {Key: "pwd", Value: "secret"}, {Key: "roles", Value: bson.A{"named"}}}).Err())

	s := newSite(t).initialized()
	s.up() // a backup asks the brokers first
	overlay := s.write("named.yaml", "commands: "+commandsOn+"\nstore: {url: 'mongodb://named:secret@"+server.Addr()+"/"+db.Name()+"'}")
	s.start("backup", t.TempDir(), "--no-keys", "--config", overlay).exits(exitFailure, "would lack the commands", "grant it")
}

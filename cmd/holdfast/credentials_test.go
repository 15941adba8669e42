package main

import (
	"crypto/tls"
	"os"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

const passwordListeners = `
brokers:
  a: {listeners: {mqtts: {tls: server, auth: [x509, basic]}}}
  b: {listeners: {mqtts: {tls: server, auth: [x509, basic]}}}
`

func TestCredentialsOverTheirLife(t *testing.T) {
	s := newSite(t).initialized()
	generated := strings.TrimSpace(s.start("credentials", "add", "pump", "--tenant", "01", "--generate").exits(0, "not in force yet").stdout.String())
	s.start("credentials", "change", "pump", "--expires", "1h").exits(exitFailure, "nothing has changed")
	running := s.up("--no-console", "--config", s.write("passwords.yaml", passwordListeners))
	secure := &tls.Config{RootCAs: s.sensorTLS().RootCAs}
	open := s.signIn(1, secure, "pump", generated)

	elsewhere := s.container(keysOf("admin")...)
	elsewhere.start("credentials", "add", "pump", "--tenant", "2", "--generate").exits(exitFailure, "exists")
	elsewhere.ok("credentials", "change", "pump", "--type", "application", "--expires", "2199-01-01")
	open.isOpen()
	s.withInput("correct horse\r\n").ok("credentials", "change", "pump", "--new-password")
	open.isExpelled()
	open = s.signIn(0, secure, "pump", "correct horse")
	open.isOpen()
	listed := s.rows("credentials", "list")
	for field, value := range map[string]string{"tenant": "1", "name": "pump", "type": "application", "expires": "2199-01-01T00:00:00Z", "secret": "<nil>"} {
		want(t, field, column(listed, field), value)
	}

	s.ok("credentials", "change", "pump", "--name", "other")
	s.ok("credentials", "change", "pump", "--name", "")
	want(t, "a cleared name", column(s.rows("credentials", "list"), "name"), "pump")

	s.start("credentials", "change", "pump", "--kind", "scram-sha-256").exits(exitUsage, "--new-password")
	elsewhere.ok("credentials", "remove", "pump")
	open.isExpelled()
	want(t, "the answer to a removed user", s.signIn(1, secure, "pump", "correct horse").code, packets.ConnackNotAuthorized)
	s.start("credentials", "remove", "pmup").exits(exitUsage, "no user")
	want(t, "users left", len(s.rows("credentials", "list")), 0)
	recorded, err := os.ReadFile(s.path("access.jsonl"))
	if kept := running.stop().String() + string(recorded); err != nil || strings.Contains(kept, generated) || strings.Contains(kept, "horse") {
		t.Errorf("%v, or a password is in %s", err, kept)
	}
}

func TestWrongCredentialsAreNotRecorded(t *testing.T) {
	s := newSite(t).initialized()
	for call, text := range map[string]string{
		"add x":                                    "--tenant",
		"add x --tenant 1":                         "--generate",
		"add x --tenant 1 --password=hunter2":      "unknown flag",
		"add x --tenant system --generate":         "--role viewer",
		"add x --tenant 1 --role god":              "application, device",
		"add x --tenant 1 --kind md5":              "scram-sha-256",
		"add x --tenant 1 --expires 2020-01-01":    "to come",
		"add x --tenant system --role ingest":      "needs a certificate",
		"add x --tenant 1 --name a/b --kind basic": "topics",
		"change x --role=":                         "--role is empty",
		"change x":                                 "say what to change",
	} {
		if c := s.start(strings.Fields("credentials "+call)...).exits(exitUsage, text); c.says("hunter2") {
			t.Errorf("the password is repeated: %s", c)
		}
	}
	want(t, "users", len(s.rows("credentials", "list")), 0)
}

func TestAUserAddedWithNoBrokerReplacesNoOther(t *testing.T) {
	s := newSite(t).initialized()
	add := []string{"credentials", "add", "pump", "--generate", "--kind", "scram-sha-256", "--tenant"}
	a := s.start("broker", "--name", "a").awaits("msg=ready")
	s.container(keysOf("admin")...).ok(append(add, "1")...)
	a.stop()
	s.start(append(add, "2")...).exits(0, "their record wins")
	a = s.start("broker", "--name", "a").awaits("msg=ready")
	want(t, "the user's tenant", column(s.rows("credentials", "list"), "tenant"), "1")
	a.stop()
}

func TestAChangeThatWaitedForItsPasswordUndoesNothing(t *testing.T) {
	s := newSite(t).initialized()
	a := s.start("broker", "--name", "a").awaits("msg=ready")
	elsewhere := s.container(keysOf("admin")...)
	elsewhere.ok("credentials", "add", "ann", "--tenant", "system", "--role", "admin", "--kind", "scram-sha-256", "--generate")
	waiting := s.startProgram("sh", "-c", `(until [ -e typed ]; do sleep 0.05; done; echo secret) | "$0" credentials change ann --new-password`, binary)
	testenv.Eventually(t, "the command to fetch the credential", func() bool {
		_, err := os.Stat(s.path("access.jsonl"))
		return err == nil
	})
	elsewhere.ok("credentials", "change", "ann", "--role", "viewer")
	s.write("typed", "")
	waiting.exits(exitFailure, "meanwhile")
	want(t, "the role", column(s.rows("credentials", "list"), "role"), "viewer")
	a.stop()
}

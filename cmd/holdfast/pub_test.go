package main

import (
	"strings"
	"testing"
)

func TestPubSaysThatNoOneTookAMessage(t *testing.T) {
	s := newSite(t).initialized()
	s.ok("certs", "issue", "billing", "--tenant", "1", "--role", "application")
	s.up()
	unheard := s.start("pub", "{}\n{}", "--json", "--name", "billing", "--topic", "1/sensor-1/notes").exits(0, "no subscriber took 2 of 2 messages", "line 1")
	want(t, "the messages that are marked", strings.Count(unheard.stdout.String(), `"noSubscribers":true`), 2)

	stored := s.start("pub", "{}", "--json", "--name", "sensor-1").exits(0)
	if output := stored.stdout.String() + stored.stderr.String(); strings.Contains(output, "ubscriber") {
		t.Errorf("a message that a channel took got: %s", output)
	}
}

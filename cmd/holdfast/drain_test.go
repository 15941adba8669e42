package main

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestDrain(t *testing.T) {
	s := newSite(t).initialized()
	s.start("broker", "--name", "a")
	s.until(`"broker":"a"`, "channels", "--json")
	s.start("drain", "c").exits(exitUsage, "choose from [a, b]")
	s.start("drain", "a").exits(exitFailure, "nowhere to go")
	s.start("broker", "--name", "b")
	s.until(`"broker":"b"`, "channels", "--json")
	s.ok("pub", "{}", "--broker", "a")
	s.start("drain", "a", "--timeout", "100ms").exits(exitFailure, "sends its clients to 127.0.0.1:", "ingest has yet to take 1 records")
	s.start("drain", "b").exits(exitFailure, "nowhere to go")
	s.start("ingest", "--name", "1")
	s.until("the inbox still has", "drain", "a", "--timeout", "100ms")
	s.start("dedupe", "--name", "1")
	s.start("drain", "a").exits(exitSuccess, "its backlog is stored")
	want(t, "messages", len(s.rows("messages")), 1)
	s.until("it is drained", "status")
	s.ok("drain", "a", "--undo")
	s.ok("pub", "{}", "--broker", "a")
}

func TestIngestFollowsTheListOfBrokers(t *testing.T) {
	s := newSite(t).initialized()
	overlay := s.write("brokers.yaml", fmt.Sprintf("brokers: {b: {url: 'mqtts://%s'}}", s.freeAddress()))
	ingest := s.start("ingest", "--name", "1", "--config", overlay)
	for _, role := range [][]string{{"broker", "--name", "a"}, {"broker", "--name", "b"}, {"dedupe", "--name", "1"}} {
		s.start(role...)
	}
	s.ok("pub", "{}", "--broker", "a")
	s.ok("pub", "{}", "--broker", "b")
	s.until(`"messages":1`, "status", "--json")

	s.write("brokers.yaml", "brokers: 7")
	storetest.Must(t, ingest.cmd.Process.Signal(syscall.SIGHUP))
	ingest.awaits("the reload is refused")
	s.write("brokers.yaml", "{}")
	storetest.Must(t, ingest.cmd.Process.Signal(syscall.SIGHUP))
	s.until(`"messages":2`, "status", "--json")
	ingest.stop()
}

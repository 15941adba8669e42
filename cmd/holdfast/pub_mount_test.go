package main

import (
	"strings"
	"testing"
)

func TestPubNamesTheMountedTopic(t *testing.T) {
	s := newSite(t).initialized()
	s.ok("certs", "issue", "plug", "--tenant", "1", "--role", "stock")
	s.up()
	for own, flags := range map[string][]string{"telemetry": nil, "tele/plug/STATE": {"--topic", "tele/plug/STATE"}} {
		sent := s.start(append([]string{"pub", "{}", "--json", "--name", "plug"}, flags...)...).exits(0)
		want(t, "the topics that are mounted", strings.Count(sent.stdout.String(), `"topic":"1/plug/telemetry/stock/`+own+`"`), 1)
		want(t, "the warnings of no route", strings.Count(sent.stderr.String(), "no route"), 0)
	}
}

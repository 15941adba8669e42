package main

import (
	"encoding/base64"
	"strings"
	"testing"
)

const commandsOn = "{filter: +/+/commands/#, pending: 3}"

// withCommands replaces whatever init has written under commands.
func (s site) withCommands(settings string) site {
	return s.withEnv("HOLDFAST_CONFIG=" + s.write("commands.yaml", "commands: "+settings))
}

func TestCommandsAreStoredListedAndCancelled(t *testing.T) {
	s := newSite(t)
	s.ok("init")
	s = s.withCommands(commandsOn)
	const payload = "\x00\xffstop\r\n"
	s.withInput(payload).start("send", "pump", "--tenant", "01", "--id", "7", "--topic", "valve", "--property", "a=b=c", "-").exits(0, "7\n", "never connected", "no dispatch")
	waiting := s.start("send", "pump", "--tenant", "1", "--id", "8", "--wait", "").awaits("8\n")
	s.start("commands", "cancel", "--tenant", "1", "--device", "pump").exits(exitUsage, "all 2 pending", "--yes")
	s.ok("commands", "cancel", "8", "--by", "\x1b[2Jann")
	waiting.exits(exitFailure, `cancelled by \x1b[2Jann`)

	rows := s.rows("commands")
	for field, wanted := range map[string]string{
		"id": "7 8", "tenant": "1 1", "device": "pump pump", "topic": "1/pump/commands/valve 1/pump/commands", "state": "pending cancelled",
		"payload": base64.StdEncoding.EncodeToString([]byte(payload)) + " ", "properties": "[[a b=c] [i 7]] [[i 8]]",
	} {
		want(t, field, column(rows, field), wanted)
	}
	want(t, "lines of history", strings.Count(s.ok("commands", "--id", "8", "--history"), "history"), 2)
}

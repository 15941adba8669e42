package main

import (
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestVerifyAndPurge(t *testing.T) {
	s := newSite(t).initialized()
	s.up()
	deleted, altered := strings.TrimSpace(s.ok("pub", "{}")), strings.TrimSpace(s.ok("pub", "{}"))
	s.until(`"messages":2`, "status", "--json")
	db := storetest.Open(t, "sqlite:"+s.path("holdfast.db"))
	db.Tamper(`DELETE FROM messages WHERE id = '`+deleted+`'; UPDATE messages SET payload = x'00'`, nil)
	named := s.start("verify").exits(exitFailure, "1 are missing and 1 are altered", "checked: broker").stdout.String()
	want(t, "both are named on standard output", strings.Contains(named, deleted) && strings.Contains(named, altered), true)
	s.start("verify", "--repair").exits(exitSuccess, deleted, "it was altered, and is repaired", "repaired 2 records")
	s.start("verify").exits(exitSuccess, "none of 2 records")
	db.Tamper(`UPDATE counters SET stored = stored - 1`, nil)
	s.start("verify").exits(exitFailure, "holdfast.db is damaged")
	db.Tamper(`UPDATE counters SET stored = stored + 1`, nil)

	s.start("purge", "--tenant", "1").exits(exitUsage, "--yes")
	s.start("purge", "--yes").exits(exitUsage, "--tenant")
	s.start("purge", "--tenant", "1", "--device", "", "--yes").exits(exitUsage, "empty")
	s.start("purge", "--tenant", "1", "--device", "+", "--yes").exits(exitUsage, "names no tenant or device")
	s.start("purge", "--tenant", "1", "--before", "1h", "--yes").exits(exitSuccess, "0 from messages")
	s.start("purge", "--tenant", "01", "--device", "sensor-1", "--yes").exits(exitSuccess, "2 from messages", "expire at")
	running := store.GroupReport{GroupID: store.GroupID{Name: "export"}, Instances: []store.GroupInstance{{Name: "host:1"}}}
	db.Report(running, store.GroupReport{GroupID: store.GroupID{Name: "billing"}})
	db.Backdate(running.GroupID, time.Now().Add(4*time.Minute))
	s.start("purge", "--tenant", "1", "--device", "sensor-1", "--yes").exits(exitSuccess, "processor group billing does not run")
	s.start("purge", "--tenant", "1", "--device", "sensor-1", "--yes", "--json").exits(exitSuccess, `"stoppedGroups":[{"group":"billing"}]`)
	s.start("purge", "--list").exits(exitSuccess, "sensor-1")
	s.ok("verify", "--repair")
	want(t, "messages", len(s.rows("messages")), 0)
	s.start("trace", deleted, "--tenant", "1", "--timeout", "1m").exits(exitSuccess, "was purged")
}

package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/ops/bench"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestBench(t *testing.T) {
	s := newSite(t).initialized()
	small := []string{"bench", "--publishers", "3", "--messages", "100"}
	run := func(flags ...string) *child { return s.start(append(small[:len(small):len(small)], flags...)...) }
	run().exits(exitFailure, "nothing is sent")
	up := s.up("--profiles", "profiles")
	own := s.ok("pub", "{}")

	run().exits(exitSuccess, "acknowledged", "P99", "100 sent, 0 of them duplicates; 100 of 100 stored once")
	run("--qos", "0", "--ids", "uuid4", "--size", "16KiB").exits(exitSuccess, "100 of 100 stored once")
	want(t, "the messages after two runs", column(s.rows("messages"), "id")+"\n", own)
	want(t, "their sessions", len(s.rows("sessions", "--tenant", bench.Tenant)), 0)

	var result bench.Result
	output := run("--qos", "1", "--ids", "integer", "--duplicates", "50%", "--rate", "500", "--keep", "--json").exits(exitSuccess).stdout.String()
	storetest.Must(t, json.Unmarshal([]byte(output), &result))
	kept := len(s.rows("messages", "--tenant", bench.Tenant, "--limit", "0"))
	if c := result.Check; c.Distinct != kept || c.StoredOnce != kept || kept < 10 || kept > 90 {
		t.Errorf("%d are kept of %s", kept, output)
	}
	if acks := result.Acknowledged; acks.Timed != 100 || acks.PerSecond > 600 || acks.P50 <= 0 || acks.P50 > acks.Max || result.Stored.Timed != int64(kept) {
		t.Errorf("at 500 a second: %s", output)
	}

	run("--role", "application", "--topic", "1/{tenant}/telemetry/{name}").exits(exitFailure, "may not publish")
	run("--size", "100KiB").exits(exitFailure, "the broker takes 65536 at most")

	endless := s.start("bench", "--publishers", "2", "--rate", "100")
	s.until(bench.Tenant, "messages")
	storetest.Must(t, endless.cmd.Process.Signal(os.Interrupt))
	endless.exits(exitFailure, "interrupted")
	want(t, "the messages after an interrupted run", column(s.rows("messages"), "id")+"\n", own)
	up.stop()
	for _, name := range []string{"cpu", "allocs", "block"} {
		if info, err := os.Stat(filepath.Join(s.cwd, "profiles", name+".pprof")); err != nil || info.Size() == 0 {
			t.Errorf("the profile %s: %v", name, err)
		}
	}
}

func TestBenchFindsWhatTheStoreGetsWrong(t *testing.T) {
	s := newSite(t).initialized()
	s.up()
	// Each publisher's integer IDs count from 1000000000. The bench waits for the message that is refused.
	db := storetest.Open(t, "sqlite:"+s.path("holdfast.db"))
	db.Tamper(`CREATE TRIGGER refuse BEFORE INSERT ON messages WHEN NEW.id = '1000000001' BEGIN SELECT RAISE(ABORT, 'no'); END`, nil)
	running := s.start("bench", "--publishers", "1", "--messages", "10", "--ids", "integer", "--timeout", "3s")
	testenv.Eventually(t, "the other messages", func() bool { return db.CountAt(store.Shared()) == 9 })
	db.Tamper(`UPDATE messages SET payload = x'00' WHERE id = '1000000002';
		UPDATE messages SET payload = (SELECT payload FROM messages WHERE id = '1000000009') WHERE id = '1000000003'`, nil)
	running.exits(exitFailure, "6 of 10 stored once", "3 are missing and 1 stored more than once; 1 documents are altered")
}

func TestBenchRefusesAWrongPlan(t *testing.T) {
	s := newSite(t).initialized()
	for says, flags := range map[string][]string{
		"--publishers is 0":         {"--publishers", "0"},
		"--messages is 49":          {"--messages", "49"},
		"--size is 10":              {"--size", "10"},
		"--qos is 3":                {"--qos", "3"},
		"--rate is -1":              {"--rate", "-1"},
		"--duplicates is 5":         {"--duplicates", "5"},
		"--duplicates is NaN":       {"--duplicates", "nan"},
		"uuid4, integer or text":    {"--ids", "v7"},
		"needs {tenant} and {name}": {"--topic", "1/sensor-1/telemetry"},
		"over a tenth":              {"--size", "16KiB"},
		"id: /msgId, created: /ts":  {"--ids", "text"},
		"give another --topic":      {"--topic", "{tenant}/{name}/telemetry/stock/x"},
		"no route reads":            {"--topic", "{tenant}/{name}/other"},
		`no role "pump"`:            {"--role", "pump"},
	} {
		s.start(append([]string{"bench"}, flags...)...).exits(exitUsage, says)
	}
	storetest.Must(t, os.Remove(s.path("pki/ca.key")))
	s.start("bench").exits(exitUsage, "where the CA's key is")
}

func TestBenchSendsJSONUnderAReadRule(t *testing.T) {
	s := newSite(t).initialized()
	s.addRule("{match: +/+/telemetry, id: /msgId, created: /ts}")
	up := s.up()
	s.start("bench", "--ids", "text", "--publishers", "2", "--messages", "200", "--duplicates", "10%", "--json").exits(0, `"missing":0`, `"repeated":0`, `"altered":0`)
	up.stop()
}

package main

import (
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// container is a folder with the configuration and the named files of s alone.
func (s site) container(files ...string) site {
	s.t.Helper()
	c := s.withEnv("HOLDFAST_METRICS=" + s.freeAddress())
	c.cwd = s.t.TempDir()
	for _, name := range append(files, "holdfast.yaml") {
		data, err := os.ReadFile(s.path(name))
		if err == nil {
			err = os.MkdirAll(filepath.Dir(c.path(name)), 0o755)
		}
		if err == nil {
			err = os.WriteFile(c.path(name), data, 0o400)
		}
		if err != nil {
			s.t.Fatal(err)
		}
	}
	return c
}

func (s site) filesOutsideJournal() (names []string) {
	s.t.Helper()
	err := filepath.WalkDir(s.cwd, func(path string, _ fs.DirEntry, err error) error {
		if path == s.path("journal") {
			return filepath.SkipDir
		}
		names = append(names, path)
		return err
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return names
}

func (s site) metrics() string {
	s.t.Helper()
	_, address, _ := strings.Cut(s.env[len(s.env)-1], "HOLDFAST_METRICS=")
	response, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		s.t.Fatalf("%s, %v: %s", response.Status, err, body)
	}
	return string(body)
}

func keysOf(name string) []string {
	return []string{"pki/ca.pem", "pki/system/" + name + ".pem", "pki/system/" + name + ".key"}
}

func TestEachRoleRunsWithOnlyItsOwnKeys(t *testing.T) {
	s := newSite(t)
	s.initialized("--store", "sqlite:"+filepath.Join(t.TempDir(), "shared.db"))
	s.start("status").exits(0, "degraded", "broker a", "broker b", "no ingest is running", "no dedupe is running")
	keyless := s.container().start("heartbeat", "--name", "1")
	keyless.awaits("dispatching no commands")
	keyless.awaits("msg=ready")
	keyless.stop()
	roles := []struct {
		role, name string
		site       site
		files      []string
		running    *child
	}{
		{role: "heartbeat", name: "1", site: s.container(keysOf("admin")...)},
		{role: "dedupe", name: "1", site: s.container()},
		{role: "ingest", name: "1", site: s.container(keysOf("ingest")...)},
		{role: "broker", name: "b", site: s.container(keysOf("broker-b")...)},
		{role: "broker", name: "a", site: s.container(keysOf("broker-a")...)},
	}
	for i := range roles {
		r := &roles[i]
		r.files = r.site.filesOutsideJournal()
		r.site.start("health").exits(1, "nothing answers")
		r.running = r.site.withEnv("HOLDFAST_NAME=" + r.name).start(r.role)
	}
	for _, r := range roles {
		r.running.awaits("msg=ready")
		r.site.ok("health", "--dir", "absent")
		if !strings.Contains(r.site.metrics(), "\nholdfast_"+r.role+"_") {
			t.Errorf("%s has no metrics of its own", r.role)
		}
	}
	s.until("holdfast is ok", "status")
	s.ok("health")

	roles[4].running.stop()
	s.until(strings.TrimSpace(s.ok("pub", "{}")), "messages")
	s.start("status").exits(0, "degraded", "cause: broker a")
	s.start("health").exits(1, "broker a")
	s.start("channels").exits(1, "telemetry", "broker a")
	roles[2].site.until("broker a", "health").exits(1, "not ready")

	for i, r := range roles {
		if i < 4 {
			r.running.stop()
		}
		if after := r.site.filesOutsideJournal(); !slices.Equal(after, r.files) {
			t.Errorf("%s wrote outside its journal: %v", r.role, after)
		}
	}
}

func TestUpServesTheMetricsOfEveryRole(t *testing.T) {
	s := newSite(t).initialized()
	s = s.withEnv("HOLDFAST_METRICS=" + s.freeAddress())
	up := s.up()
	s.ok("health")
	metrics := s.metrics()
	for _, prefix := range []string{"holdfast_broker_", "holdfast_ingest_", "holdfast_dedupe_", "holdfast_heartbeat_", "go_goroutines"} {
		want(t, prefix, strings.Contains(metrics, "\n"+prefix), true)
	}
	up.stop()
}

func TestHeartbeatThatDeletesAsksTheBrokers(t *testing.T) {
	s := newSite(t).initialized()
	keep := func(c site) site { return c.withEnv("HOLDFAST_CONFIG=" + c.write("keep.yaml", "store: {keep: 30d}")) }
	keep(s.container()).start("heartbeat").exits(exitUsage, "ca.pem")
	keep(s.container(keysOf("admin")...)).start("heartbeat").awaits("broker a: no answer").stop()
}

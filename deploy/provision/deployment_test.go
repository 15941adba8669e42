package main

import (
	"bytes"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// newDeployment has the shipped configuration. test/failover covers owners, and the replica set.
func newDeployment(t *testing.T) deployment {
	d := deployment{
		source: t.TempDir(), authority: t.TempDir(), keys: t.TempDir(), probe: t.TempDir(), program: "main.go",
		chown: func(string, int, int) error { return nil }, report: io.Discard,
	}
	copyFile(t, "../holdfast.yaml", filepath.Join(d.source, configFile))
	for _, holder := range []string{"broker-a", "broker-b"} {
		must(t, os.Mkdir(filepath.Join(d.keys, holder), 0o755))
	}
	return d
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	data, err := os.ReadFile(from)
	must(t, err)
	must(t, writePrivately(to, data))
}

func edit(t *testing.T, d deployment, old, replacement string) {
	t.Helper()
	path := filepath.Join(d.source, configFile)
	text, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Contains(text, []byte(old)) {
		t.Fatalf("the configuration has no %q", old)
	}
	must(t, os.WriteFile(path, bytes.Replace(text, []byte(old), []byte(replacement), 1), 0o644))
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

// brokerFiles are those that broker a's container sees.
func brokerFiles(d deployment) pki.Files {
	return pki.FilesOf(filepath.Join(d.keys, "broker-a", "pki"), pki.Broker("a"))
}

func TestASecondStartChangesNothing(t *testing.T) {
	d := newDeployment(t)
	must(t, d.provide())
	_, err := mustAuthority(t, filepath.Join(d.keys, operator, "pki")).Issue(pki.Identity{Name: "pump", Tenant: "1", Role: "device"})
	must(t, err)
	before := contents(t, d.keys)
	must(t, d.provide())
	if !maps.Equal(before, contents(t, d.keys)) {
		t.Error("the volumes have changed")
	}
}

func mustAuthority(t *testing.T, dir string) *pki.Authority {
	t.Helper()
	authority, err := pki.EnsureAuthority(dir)
	must(t, err)
	return authority
}

func TestHostsAreAddedAndKept(t *testing.T) {
	d := newDeployment(t)
	for _, d.hosts = range [][]string{{"one.example"}, {"two.example"}, nil} {
		must(t, d.provide())
	}
	leaf, err := pki.ReadLeaf(brokerFiles(d).Cert)
	must(t, err)
	for _, host := range []string{"one.example", "two.example", "broker-a", "localhost"} {
		must(t, leaf.VerifyHostname(host))
	}
}

func TestARunningDeploymentGetsRSAAndAnEarlyStartAndKeepsThem(t *testing.T) {
	d := newDeployment(t)
	must(t, d.provide())
	d.rsa, d.validFrom = "true", "1970-01-01"
	must(t, d.provide())
	d.rsa, d.validFrom, d.hosts = "", "", []string{"later.example"}
	must(t, d.provide())
	files := brokerFiles(d)
	_, err := pki.BrokerConfig(files, d.hosts, slog.New(slog.DiscardHandler))
	must(t, err)
	for _, path := range []string{files.CA, files.Cert, files.RSA().Cert} {
		leaf, err := pki.ReadLeaf(path)
		must(t, err)
		if leaf.NotBefore.Unix() != 0 {
			t.Errorf("%s starts at %s", path, leaf.NotBefore)
		}
	}
	for path := range contents(t, d.keys) {
		if strings.Contains(path, "rsa-broker-a") && !strings.HasPrefix(path, filepath.Join(d.keys, "broker-a")) {
			t.Errorf("another role has %s", path)
		}
	}
}

func TestHeartbeatHasTheAdminKeyForItsCanaries(t *testing.T) {
	d := newDeployment(t)
	key := filepath.Join(d.keys, "heartbeat", "pki", "system", "admin.key")
	must(t, d.provide())
	if !exists(key) {
		t.Error("heartbeat lacks the key")
	}
}

func TestOwnMongoDB(t *testing.T) {
	d := newDeployment(t)
	d.storeURL = `mongodb://user:a'b"c${HOME}#@db.example/holdfast`
	copyFile(t, "main.go", filepath.Join(d.source, "pki", databaseCAFile))
	must(t, d.provide())
	dedupe := filepath.Join(d.keys, "dedupe")
	loaded, _, err := config.Load(config.Source{Dir: config.Dir(dedupe), Overlays: []string{filepath.Join(dedupe, storeFile)}})
	must(t, err)
	if want := `mongodb://user:a'b"c%24%7BHOME}#@db.example/holdfast`; loaded.Store.URL != want {
		t.Errorf("dedupe gets %s, not %s", loaded.Store.URL, want)
	}
	if !exists(filepath.Join(dedupe, databaseCAFile)) || exists(filepath.Join(d.authority, "database")) {
		t.Error("dedupe should have the database's CA, and the bundled database no secrets")
	}
	for path, text := range contents(t, filepath.Join(d.keys, "broker-a")) {
		if strings.Contains(text, "db.example") {
			t.Errorf("%s has the database's URL", path)
		}
	}
}

func TestOwnCA(t *testing.T) {
	for _, withKey := range []bool{true, false} {
		d := newDeployment(t)
		own := filepath.Join(d.source, "pki")
		if authority := mustAuthority(t, own); !withKey {
			for id, hosts := range map[pki.Identity][]string{pki.Broker("a"): {"broker-a"}, pki.Broker("b"): {"broker-b"}, pki.Ingest(): nil, pki.Admin(): nil} {
				_, err := authority.Issue(id, hosts...)
				must(t, err)
			}
			must(t, os.Remove(filepath.Join(own, caKeyFile)))
		}
		must(t, d.provide())
		files := brokerFiles(d)
		files.CA = filepath.Join(own, "ca.pem")
		must(t, checkTrusted(files))
	}
}

func TestBadSettingsLeaveARunningDeploymentAlone(t *testing.T) {
	for want, spoil := range map[string]func(*testing.T, *deployment){
		"HOLDFAST_HOSTS":          func(_ *testing.T, d *deployment) { d.hosts = []string{"mqtts://a.example:8883"} },
		"HOLDFAST_RSA":            func(_ *testing.T, d *deployment) { d.rsa = "2048" },
		"HOLDFAST_VALID_FROM":     func(_ *testing.T, d *deployment) { d.validFrom = "long ago" },
		"no safe name":            func(_ *testing.T, d *deployment) { d.stateDatabases = []string{"a.b"} },
		"holdfast holds messages": func(_ *testing.T, d *deployment) { d.stateDatabases = []string{databaseName} },
		"acme holds messages": func(t *testing.T, d *deployment) {
			d.stateDatabases = []string{"acme"}
			edit(t, *d, "version: 1", "version: 1\ntenants: {7: {database: acme}}")
		},
		"only for the bundled":   func(_ *testing.T, d *deployment) { d.stateDatabases, d.storeURL = []string{"billing"}, "mongodb://db" },
		"not a MongoDB URL":      func(_ *testing.T, d *deployment) { d.storeURL = "postgres://user:hunter2@db" },
		"also set COMPOSE_FILE":  func(_ *testing.T, d *deployment) { d.wantsOwnStore = true },
		"holdfast.yaml:":         func(t *testing.T, d *deployment) { edit(t, *d, "policy:", "polciy:") },
		"sets store.url":         func(t *testing.T, d *deployment) { edit(t, *d, "keep: 0", "url: mongodb://user:hunter2@db") },
		"broker c has no volume": func(t *testing.T, d *deployment) { edit(t, *d, "  b:", "  c:") },
		"not the key of the CA":  func(t *testing.T, d *deployment) { mustAuthority(t, filepath.Join(d.source, "pki")) },
		"does not vouch": func(t *testing.T, d *deployment) {
			other := t.TempDir()
			mustAuthority(t, other)
			copyFile(t, filepath.Join(other, "ca.pem"), filepath.Join(d.source, "pki", "ca.pem"))
		},
	} {
		t.Run(want, func(t *testing.T) {
			d := newDeployment(t)
			must(t, d.provide())
			before := contents(t, d.keys)
			spoilt := d
			spoil(t, &spoilt)
			if err := spoilt.provide(); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("the error is %v", err)
			}
			if !maps.Equal(before, contents(t, d.keys)) {
				t.Error("the volumes have changed")
			}

			d.source = newDeployment(t).source
			must(t, d.provide())
			if !maps.Equal(before, contents(t, d.keys)) {
				t.Error("undoing the mistake does not bring the deployment back")
			}
		})
	}
}

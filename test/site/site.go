// Package site runs an installation of Holdfast for tests and benchmarks: the real binary, one
// process for each role, and a mongod of its own.
package site

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// Site is what "holdfast init" makes. Its methods are for the test's own goroutine.
type Site struct {
	// Mongod and Database are nil in a site of brokers alone.
	Mongod   *testenv.Mongod
	Database *mongo.Database
	Dir      config.Dir

	t         testing.TB
	program   string
	config    *config.Config
	overlay   string
	authority *pki.Authority
	nodes     []*Node
}

// New sets up a site on MongoDB, and starts none of its roles. The overlay is YAML that is merged
// over the initial configuration.
func New(t testing.TB, overlay string) *Site {
	t.Helper()
	mongod := testenv.StartMongod(t)
	s := setUp(t, Program(t), overlay, "--store", mongod.URL())
	s.Mongod, s.Database = mongod, testenv.MongoDatabase(t, mongod.URL())
	return s
}

// NewOn is New for a MongoDB that the test has started. It leaves Mongod nil.
func NewOn(t testing.TB, url, overlay string) *Site {
	t.Helper()
	s := setUp(t, Program(t), overlay, "--store", url)
	s.Database = testenv.MongoDatabase(t, url)
	return s
}

// NewWithoutDatabase is New for a site that runs only brokers.
func NewWithoutDatabase(t testing.TB, overlay string) *Site {
	t.Helper()
	return setUp(t, Program(t), overlay)
}

// NewWithProgram sets a site up with another build of holdfast, such as an earlier release's. It leaves
// Mongod and Database nil.
func NewWithProgram(t testing.TB, program, storeURL, overlay string) *Site {
	t.Helper()
	return setUp(t, program, overlay, "--store", storeURL)
}

// Use makes program the build of every later command and start. Running nodes keep theirs.
func (s *Site) Use(program string) { s.program = program }

// Reconfigure replaces the overlay that the site was set up with, for later starts. Addresses must stay as they are.
func (s *Site) Reconfigure(overlay string) {
	s.t.Helper()
	s.must(os.WriteFile(s.overlay, []byte(overlay), 0o600))
}

func setUp(t testing.TB, program, overlay string, flags ...string) *Site {
	t.Helper()
	s := &Site{t: t, program: program, Dir: config.Dir(t.TempDir())}
	offset := testenv.PortOffset(t, config.DefaultMQTTPort, config.DefaultMQTTPort+1, config.DefaultAdminPort, config.DefaultAdminPort+1, config.DefaultConsolePort)
	s.Run(append([]string{"init", "--port-offset", strconv.Itoa(offset)}, flags...)...)
	source := config.Source{Dir: s.Dir}
	if overlay != "" {
		s.overlay = filepath.Join(string(s.Dir), "overlay.yaml")
		source.Overlays = []string{s.overlay}
		s.must(os.WriteFile(s.overlay, []byte(overlay), 0o600))
	}
	var err error
	s.config, _, err = config.Load(source)
	s.must(err)
	s.authority, err = pki.OpenAuthority(s.Dir.PKI())
	s.must(err)
	return s
}

// Run runs a command that must succeed, and returns its standard output.
func (s *Site) Run(args ...string) []byte {
	s.t.Helper()
	output, err := s.command(args...).Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		s.t.Fatalf("holdfast %s: %v\n%s%s", strings.Join(args, " "), err, output, failure.Stderr)
	}
	s.must(err)
	return output
}

// Status is what "holdfast status" reports.
func (s *Site) Status() (report status.Report) {
	s.t.Helper()
	s.must(json.Unmarshal(s.Run("status", "--json"), &report))
	return report
}

// Certificate returns a client's TLS configuration. It issues the certificate on first use.
func (s *Site) Certificate(id pki.Identity) *tls.Config {
	s.t.Helper()
	files, err := s.authority.Issue(id)
	s.must(err)
	settings, err := pki.ClientConfig(files)
	s.must(err)
	return settings
}

// ServerCertificate issues the files with which another maker's broker serves the site's clients on loopback.
func (s *Site) ServerCertificate(name string) pki.Files {
	s.t.Helper()
	files, err := s.authority.Issue(pki.Broker(name), "localhost", "127.0.0.1")
	s.must(err)
	return files
}

// TransientCertificate is Certificate without files, for many clients.
func (s *Site) TransientCertificate(id pki.Identity) *tls.Config {
	s.t.Helper()
	settings, err := s.authority.Transient(id, 0)
	s.must(err)
	return settings
}

// AwaitDrained waits until no message is on its way from a running broker to messages or failed.
// Publishers must have stopped.
func (s *Site) AwaitDrained() {
	s.t.Helper()
	testenv.Eventually(s.t, "the brokers, ingest and the inbox to drain", func() bool {
		for _, broker := range s.Running(Broker) {
			if broker.Route().Backlog > 0 {
				return false
			}
		}
		if s.HeldByIngest() > 0 {
			return false
		}
		batches, err := s.Database.Collection("inbox").CountDocuments(s.t.Context(), bson.D{})
		return err == nil && batches == 0
	})
}

// HeldByIngest is the size in bytes of the messages that ingest has read and the database has not confirmed.
func (s *Site) HeldByIngest() (bytes float64) {
	s.t.Helper()
	for _, ingest := range s.Running(Ingest) {
		bytes += ingest.Metric("holdfast_ingest_held_bytes")
	}
	return bytes
}

func (s *Site) command(args ...string) *exec.Cmd {
	s.t.Helper()
	args = slices.Concat(args, []string{"--dir", string(s.Dir)})
	if s.overlay != "" {
		args = append(args, "--config", s.overlay)
	}
	cmd := exec.Command(s.program, args...)
	cmd.Dir = string(s.Dir)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HOLDFAST_") })
	return cmd
}

func (s *Site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

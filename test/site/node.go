package site

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/node/service"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
)

// Role is the command that a node runs.
type Role string

// The roles.
const (
	Broker    Role = "broker"
	Ingest    Role = "ingest"
	Dedupe    Role = "dedupe"
	Heartbeat Role = "heartbeat"
	Dispatch  Role = "dispatch"
)

// Workers lists the roles that a site needs beside the broker. Heartbeat runs a dispatch of its own.
func Workers() []Role { return []Role{Ingest, Dedupe, Heartbeat} }

// Node is a broker or a worker, which keeps its name, ports and files from one process to the next.
type Node struct {
	*process.Process
	Role Role
	Name string
	// URL and Admin are a broker's.
	URL   string
	Admin *admin.Client

	site    *Site
	metrics string
	flags   []string
}

// Start starts a node for each name, and does not wait for them to be ready.
func (s *Site) Start(role Role, names ...string) []*Node {
	s.t.Helper()
	return s.start(role, names, nil)
}

// StartWith is Start for one node with an overlay of its own. The site's overlay is merged over that.
func (s *Site) StartWith(role Role, name, overlay string) *Node {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "node.yaml")
	s.must(os.WriteFile(file, []byte(overlay), 0o600))
	return s.StartWithFlags(role, name, "--config", file)
}

// StartWithFlags is Start for one node with further flags.
func (s *Site) StartWithFlags(role Role, name string, flags ...string) *Node {
	s.t.Helper()
	return s.start(role, []string{name}, flags)[0]
}

func (s *Site) start(role Role, names, flags []string) (nodes []*Node) {
	s.t.Helper()
	for _, name := range names {
		n := &Node{Role: role, Name: name, site: s, flags: flags, metrics: fmt.Sprint("127.0.0.1:", testenv.FreePort(s.t))}
		if role == Broker {
			n.URL = s.config.Brokers[name].DialURL()
			n.Admin = admin.NewClient(s.config.Brokers[name].AdminDialURL(), s.Certificate(pki.Admin()))
			s.t.Cleanup(n.Admin.Close)
		}
		n.Start()
		nodes = append(nodes, n)
	}
	s.nodes = append(s.nodes, nodes...)
	return nodes
}

// StartWorkers starts a worker of each role for each name, and waits until the whole site is ready.
func (s *Site) StartWorkers(names ...string) (nodes []*Node) {
	s.t.Helper()
	for _, role := range Workers() {
		nodes = append(nodes, s.Start(role, names...)...)
	}
	s.AwaitReady()
	return nodes
}

// Running returns the nodes of a role that have a process now.
func (s *Site) Running(role Role) []*Node {
	return slices.DeleteFunc(slices.Clone(s.nodes), func(n *Node) bool { return n.Role != role || !n.Running() })
}

// AwaitReady waits until every node passes its readiness probe. One that has ended fails the test.
func (s *Site) AwaitReady() {
	s.t.Helper()
	for _, n := range s.nodes {
		testenv.Eventually(s.t, n.String()+" to be ready", func() bool {
			if !n.Running() {
				s.t.Fatalf("%s has ended by itself:\n%s", n, n.Output())
			}
			return service.Probe(s.t.Context(), n.metrics, service.PathReady) == nil
		})
	}
}

func (n *Node) String() string { return string(n.Role) + " " + n.Name }

// Start gives the node a new process.
func (n *Node) Start() {
	n.site.t.Helper()
	args := append([]string{string(n.Role), "--name", n.Name, "--metrics", n.metrics}, n.flags...)
	n.Process = process.Start(n.site.t, n.site.command(args...))
}

// Kill ends the process with SIGKILL. It must not have ended before.
func (n *Node) Kill() {
	n.site.t.Helper()
	n.Signal(syscall.SIGKILL)
	n.Wait()
}

// Stop ends the process with SIGTERM, and wants a clean exit.
func (n *Node) Stop() {
	n.site.t.Helper()
	n.Signal(syscall.SIGTERM)
	n.AwaitCleanExit()
}

// AwaitCleanExit waits for the exit status 0.
func (n *Node) AwaitCleanExit() {
	n.site.t.Helper()
	testenv.Eventually(n.site.t, n.String()+" to exit", func() bool { return !n.Running() })
	if state := n.Wait(); !state.Success() {
		n.site.t.Fatalf("%s ended with %s:\n%s", n, state, n.Output())
	}
}

// Status asks a broker.
func (n *Node) Status() model.Status {
	n.site.t.Helper()
	status, err := n.Admin.Status(n.site.t.Context())
	n.site.must(err)
	return status
}

// Route is the state of a broker's one configured route.
func (n *Node) Route() model.RouteStatus {
	n.site.t.Helper()
	return slices.DeleteFunc(n.Status().Routes, func(r model.RouteStatus) bool { return config.IsBuiltInRoute(r.Name) })[0]
}

// Metric sums a metric over its labels. The node must have it.
func (n *Node) Metric(name string) (sum float64) {
	n.site.t.Helper()
	scraper := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}, Timeout: time.Minute}
	response, err := scraper.Get("http://" + n.metrics + service.PathMetrics)
	n.site.must(err)
	defer func() { _ = response.Body.Close() }()
	found := false
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		if line := lines.Text(); strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
			n.site.must(err)
			sum, found = sum+value, true
		}
	}
	if !found {
		n.site.t.Fatalf("%s has no metric %s", n, name)
	}
	return sum
}

// MetricsAddress is the host and port at which the node serves its metrics.
func (n *Node) MetricsAddress() string { return n.metrics }

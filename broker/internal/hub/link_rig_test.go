package hub_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/commit"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/linkframe"
)

func (r *rig) linkRules() hub.LinkRules {
	rules := hub.LinkRules{On: r.config.Link && r.linked != nil, Peers: map[string][]string{}}
	for _, name := range r.linked {
		rules.Peers[name] = r.config.Brokers[name].Tenants
	}
	return rules
}

// pipe is one direction of a connection between two hubs.
type pipe struct {
	from, to *script
	back     *pipe
	waiting  bytes.Buffer
	isClosed bool
	isFrozen bool
}

func (p *pipe) Send(reply hub.Reply) {
	p.waiting.Write(reply.Data)
	p.isClosed = p.isClosed || reply.Close
}

func (p *pipe) Backlog() int { return p.waiting.Len() }

// carry gives the other hub the next frames, and reports whether there were any.
func (p *pipe) carry(most int) bool {
	var frames []linkframe.Frame
	for !p.isFrozen && p.waiting.Len() > 0 && len(frames) < most {
		f, _, err := linkframe.Read(&p.waiting)
		must(p.to.t, err)
		frames = append(frames, f)
	}
	hasCarried := len(frames) > 0
	for len(frames) > 0 {
		p.to.round(func() { frames = p.to.hub.Peering().Receive(p.back, frames) })
	}
	return hasCarried
}

// mesh is several hubs with the link between them.
type mesh struct {
	t       *testing.T
	names   []string
	brokers map[string]*script
	pipes   map[string]*pipe // "ab" leads from a to b
}

func newMesh(t *testing.T, names ...string) *mesh {
	m := &mesh{t: t, names: names, brokers: map[string]*script{}, pipes: map[string]*pipe{}}
	settings := loadConfig(t, "link: true")
	for i, name := range names {
		s := &script{rig: newRig(t, settings), peers: map[string]*peer{}, overlays: []string{"link: true"}}
		s.name, s.linked, s.random = name, slices.Delete(slices.Clone(names), i, i+1), rand.New(rand.NewPCG(1, uint64(i)))
		m.brokers[name] = s
	}
	return m
}

func (m *mesh) connect(x, y string) {
	m.cut(x, y)
	there, back := &pipe{from: m.brokers[x], to: m.brokers[y]}, &pipe{from: m.brokers[y], to: m.brokers[x]}
	there.back, back.back = back, there
	m.pipes[x+y], m.pipes[y+x] = there, back
	for _, p := range []*pipe{there, back} {
		p.from.round(func() {
			if isKnown := p.from.hub.Peering().Connect(p.to.name, p); !isKnown {
				m.t.Fatalf("%s has no link to %s", p.from.name, p.to.name)
			}
		})
	}
}

func (m *mesh) connectAll() {
	for i, x := range m.names {
		for _, y := range m.names[i+1:] {
			if m.pipes[x+y] == nil {
				m.connect(x, y)
			}
		}
	}
}

// cut loses whatever is on its way.
func (m *mesh) cut(x, y string) {
	for _, key := range []string{x + y, y + x} {
		if p := m.pipes[key]; p != nil {
			delete(m.pipes, key)
			p.from.round(func() { p.from.hub.Peering().Disconnect(p) })
		}
	}
}

func (m *mesh) isolate(name string) {
	for _, other := range m.names {
		m.cut(name, other)
	}
}

func (m *mesh) passLastFrames(from string) {
	for _, to := range m.names {
		if p := m.pipes[from+to]; p != nil {
			p.carry(1000)
		}
	}
}

// settle carries frames until there are none.
func (m *mesh) settle() {
	for range 10_000 {
		hasCarried := false
		for _, key := range slices.Sorted(maps.Keys(m.pipes)) {
			switch p := m.pipes[key]; {
			case p == nil:
			case p.isClosed:
				m.cut(p.from.name, p.to.name)
			default:
				hasCarried = p.carry(1000) || hasCarried
			}
		}
		if !hasCarried {
			return
		}
	}
	m.t.Fatal("the link does not come to rest")
}

func (m *mesh) start() {
	for _, name := range m.names {
		must(m.t, m.brokers[name].open())
	}
	if m.brokers["a"].config.Link {
		m.connectAll()
	}
	m.settle()
}

// TestLinkScripts plays the scenarios in testdata/link, which testdata/README.md explains.
func TestLinkScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/link/*.txt")
	must(t, err)
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		for _, scenario := range strings.Split(strings.ReplaceAll(string(text), "\r", ""), "=== ")[1:] {
			name, body, _ := strings.Cut(scenario, "\n")
			t.Run(filepath.Base(file)+"/"+name, func(t *testing.T) {
				m := newMesh(t, "a", "b")
				if strings.Contains(body, "\nc: ") || strings.Contains(body, " c: ") {
					m = newMesh(t, "a", "b", "c")
				}
				playSteps(t, strings.Split(body, "\n"), m.run, m.output)
			})
		}
	}
}

func (m *mesh) run(step string) {
	at, rest, _ := strings.Cut(step, ": ")
	on := m.brokers[at]
	w := strings.Fields(step)
	if isConfig := w[0] == "config" || on != nil && w[1] == "config"; !isConfig && m.brokers["a"].hub == nil {
		m.start()
	}
	switch {
	case on != nil && (rest == "crash" || rest == "restart" || rest == "revert"):
		if rest == "restart" {
			must(m.t, commit.Last(on.hub, on.journal))
			m.passLastFrames(at)
			rest = "crash"
		}
		m.isolate(at)
		clear(on.peers)
		on.run(rest)
	case on != nil && rest == "link":
		for _, p := range on.hub.Status().Link {
			on.notes = append(on.notes, fmt.Sprintf("%s up=%t filters=%d forwarded=%d missed=%d", p.Broker, p.Up, p.Filters, p.Forwarded, p.Missed))
		}
	case on != nil:
		on.run(rest)
	case w[0] == "cut":
		m.cut(w[1], w[2])
	case w[0] == "mend":
		m.connectAll()
	case w[0] == "freeze", w[0] == "thaw":
		m.pipes[w[1]+w[2]].isFrozen = w[0] == "freeze"
	default:
		for _, name := range m.names {
			m.brokers[name].run(step)
		}
	}
	m.settle()
}

func (m *mesh) output() (lines []string) {
	for _, name := range m.names {
		for _, line := range m.brokers[name].output() {
			lines = append(lines, name+": "+line)
		}
	}
	return lines
}

// advance moves every clock, without a tick.
func (m *mesh) advance(d time.Duration) {
	for _, s := range m.brokers {
		s.now = s.now.Add(d)
	}
}

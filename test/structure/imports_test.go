package structure

import (
	"slices"
	"strings"
	"testing"
)

var (
	testCode  = patterns{"./test/...", "./internal/testkit/...", "./holdfasttest/...", "...test"}
	roles     = patterns{"./broker/...", "./ingest/...", "./dedupe/...", "./heartbeat/...", "./dispatch/..."}
	stores    = patterns{"./internal/store/mongo/...", "./internal/store/sqlite/..."}
	databases = patterns{"./internal/store/...", "github.com/cockroachdb/pebble/...", "go.mongodb.org/...", "modernc.org/...", "database/sql"}
)

type layer struct {
	name     string
	packages patterns
}

// layers go from the top down. A package belongs to the first that matches it, and may import its
// own layer and those below.
var layers = []layer{
	{"tests", testCode},
	{"programs", patterns{"./cmd/...", "./deploy/...", "./examples/...", "./tools/..."}},
	{"operations", patterns{"./internal/node/...", "./internal/console/...", "./internal/ops/..."}},
	{"roles", roles},
	{"services", patterns{
		"./internal/rules/...", "./internal/store/...", "./internal/config/...", "./internal/pki/...",
		"./internal/access/...", "./internal/admin/...", "./internal/group/...", "./internal/command/...", "./client/...", "./processor/...",
	}},
	{"data and protocol", patterns{"./internal/model/...", "./internal/mqtt/...", "./internal/document/...", "./envelope/..."}},
	{"base", patterns{"./internal/base/..."}},
}

// layerOf returns an index of layers, or -1.
func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(l layer) bool { return l.packages.match(pkg) })
}

// A rule forbids some of the product's packages to reach others. No rule applies to test code.
type rule struct {
	text         string
	from, except patterns
	forbidden    patterns
	// follow says whose imports count as the package's own.
	follow func(pkg string) bool
}

func wholeGraph(string) bool { return true }
func directOnly(string) bool { return false }

func rules() []rule {
	return slices.Concat(keptApart("no role reaches another", roles), keptApart("neither store reaches the other", stores), []rule{{
		text:      "the broker reaches no store and nothing of ops, where the table printer is",
		from:      patterns{"./broker/..."},
		forbidden: patterns{"./internal/store/...", "./internal/ops/...", "go.mongodb.org/...", "modernc.org/..."},
		follow:    wholeGraph,
	}, {
		text:      "the broker prints no tables",
		from:      patterns{"./broker/..."},
		forbidden: patterns{"text/tabwriter"},
		follow:    isOwn, // Pebble and the runtime's profiler import it
	}, {
		text:      "a device carries no database, no configuration and no broker",
		from:      patterns{"./client/...", "./envelope/..."},
		forbidden: slices.Concat(databases, patterns{"./internal/config/...", "./broker/..."}),
		follow:    wholeGraph,
	}, {
		text:      "the model knows no HTTP and no database",
		from:      patterns{"./internal/model/..."},
		forbidden: slices.Concat(databases, patterns{"net/http/..."}),
		follow:    wholeGraph,
	}, {
		text:      "the product reaches no test code and no mochi-mqtt",
		from:      patterns{"./..."},
		forbidden: slices.Concat(testCode, patterns{"github.com/mochi-mqtt/..."}),
		follow:    wholeGraph,
	}, {
		text:      "a processor links no broker, no Pebble and no SQLite",
		from:      patterns{"./processor/..."},
		forbidden: patterns{"./broker/...", "./internal/store/sqlite/...", "github.com/cockroachdb/pebble/...", "modernc.org/..."},
		follow:    wholeGraph,
	}, {
		text:      "a processor links Prometheus only through prommetrics",
		from:      patterns{"./processor"},
		forbidden: patterns{"github.com/prometheus/..."},
		follow:    wholeGraph,
	}, {
		text:      "only storeurl picks a concrete store, and processor, which is given MongoDB's client",
		from:      patterns{"./..."},
		except:    slices.Concat(stores, patterns{"./internal/store/storeurl", "./processor"}),
		forbidden: stores,
		follow:    directOnly,
	}, {
		text:      "the roles and the console are handed their store, and reach no concrete one",
		from:      slices.Concat(roles, patterns{"./internal/rules/...", "./internal/console/..."}),
		forbidden: stores,
		follow:    wholeGraph,
	}, {
		text:      "the protocol core opens no socket and no file, and stores only through the journal",
		from:      patterns{"./broker/internal/hub/...", "./broker/internal/channel/..."},
		forbidden: patterns{"net/...", "os/...", "github.com/cockroachdb/pebble/..."},
		follow:    directOnly,
	}})
}

// keptApart returns a rule for each member of the group that forbids it the others.
func keptApart(text string, group patterns) (rules []rule) {
	for i, member := range group {
		others := slices.Concat(group[:i], group[i+1:])
		rules = append(rules, rule{text: text, from: patterns{member}, forbidden: others, follow: wholeGraph})
	}
	return rules
}

func TestImports(t *testing.T) {
	for _, system := range []string{"linux", "windows", "darwin"} {
		t.Run(system, func(t *testing.T) {
			t.Parallel()
			g := loadGraph(t, system)
			checkLayers(t, g)
			checkUsersHelpers(t, g)
			if g.chain("./cmd/holdfast", patterns{"time/tzdata"}.match, wholeGraph) == nil {
				t.Error("the program has no time zones of its own, and its image has none")
			}
			for _, r := range rules() {
				checkRule(t, g, r)
			}
		})
	}
}

// checkLayers looks at direct imports. That covers the whole graph, since a chain that leads up has
// a step that does.
func checkLayers(t *testing.T, g graph) {
	for _, pkg := range g.own() {
		own := layerOf(pkg)
		if own < 0 {
			t.Errorf("%s is in no layer; move it, or add it to the layers here and in docs/architecture.md", pkg)
		}
		for _, imported := range g[pkg] {
			if other := layerOf(imported); other >= 0 && other < own {
				t.Errorf("imports run down the layers, but %q imports %q:\n\t%s -> %s", layers[own].name, layers[other].name, pkg, imported)
			}
		}
	}
}

func checkRule(t *testing.T, g graph, r rule) {
	own := g.own()
	// After a package has moved, a rule with its old name would check nothing.
	for _, pattern := range slices.Concat(r.from, r.except, r.forbidden) {
		if isOwn(pattern) && !slices.ContainsFunc(own, patterns{pattern}.match) {
			t.Errorf("%s: no package matches %s", r.text, pattern)
		}
	}
	var chains []string
	for _, pkg := range own {
		if !r.from.match(pkg) || r.except.match(pkg) || testCode.match(pkg) {
			continue
		}
		if chain := g.chain(pkg, r.forbidden.match, r.follow); chain != nil {
			chains = append(chains, strings.Join(chain, " -> "))
		}
	}
	if len(chains) > 0 {
		t.Errorf("%s, but:\n\t%s", r.text, strings.Join(chains, "\n\t"))
	}
}

package structure

import (
	"slices"
	"strings"
	"testing"
)

// checkUsersHelpers has the rules for the packages that users' tests import, to which checkRule applies none.
func checkUsersHelpers(t *testing.T, g graph) {
	docker := patterns{"github.com/testcontainers/...", "github.com/moby/..."}
	ourTests := patterns{"./test/...", "./internal/testkit/...", "github.com/mochi-mqtt/..."}
	for pkg, forbidden := range map[string]patterns{
		"./client":                 docker,
		"./processor":              docker,
		"./holdfasttest":           slices.Concat(docker, ourTests),
		"./holdfasttest/container": slices.Concat(roles, ourTests, patterns{"modernc.org/..."}),
	} {
		if g[pkg] == nil {
			t.Errorf("there is no package %s", pkg)
		}
		if chain := g.chain(pkg, forbidden.match, wholeGraph); chain != nil {
			t.Errorf("a user of %s links what it does not need:\n\t%s", pkg, strings.Join(chain, " -> "))
		}
	}
}

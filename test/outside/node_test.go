//go:build long

package outside

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/holdfast-mqtt/holdfast/holdfasttest/container"
)

const nodeExample = "examples/testcontainers-node"

// installNodeExample works on a copy, to keep node_modules out of the checkout.
func installNodeExample(t *testing.T) string {
	dir := t.TempDir()
	for _, name := range []string{"package.json", "package-lock.json", "holdfast.js", "holdfast.test.js"} {
		text, err := os.ReadFile(filepath.Join(checkout(t), nodeExample, name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	}
	run(t, dir, nil, "npm", "ci", "--engine-strict", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
	return dir
}

// This test needs no Docker. "make test-docker" runs it first, so that npm's cache serves an engine without a network.
func TestLongTheNodeExampleInstalls(t *testing.T) {
	lock, err := os.ReadFile(filepath.Join(installNodeExample(t), "package-lock.json"))
	must(t, err)
	if strings.Contains(string(lock), `"resolved"`) {
		t.Error("package-lock.json ties users to one registry; run npm install --omit-lockfile-registry-resolved")
	}
}

// prebuiltCheckout stands for a checkout, with a Dockerfile that starts from the finished image. Docker
// does not see that the example would send it the same source, and would compile Holdfast a second time.
func prebuiltCheckout(t *testing.T) string {
	image, err := container.BuildImage(t.Context())
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, fstest.MapFS{"deploy/Dockerfile": {Data: []byte("FROM " + image + "\n")}}))
	return dir
}

func TestLongTheNodeExamplePassesItsTests(t *testing.T) {
	report := run(t, installNodeExample(t), []string{"HOLDFAST_CHECKOUT=" + prebuiltCheckout(t)}, "node", "--test", "--test-reporter=tap")
	if !strings.Contains(report, "\n# pass 3\n") {
		t.Errorf("not all three have run:\n%s", report)
	}
}

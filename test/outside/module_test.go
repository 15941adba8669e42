//go:build long

package outside

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

const module = "github.com/holdfast-mqtt/holdfast"

func TestLongAnotherModuleUsesAllThreePackages(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/shop")))
	// With Holdfast's sums and the modules that it has downloaded, the go command needs no network.
	sums, err := os.ReadFile(filepath.Join(checkout(t), "go.sum"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))
	variables := []string{"GOPROXY=off", "GOWORK=off", "GOFLAGS=-mod=mod", "MONGO_IMAGE=" + testenv.MongoImage()}
	run(t, dir, variables, "go", "mod", "init", "example.com/shop")
	run(t, dir, variables, "go", "mod", "edit", "-require", module+"@v0.0.0", "-replace", module+"="+checkout(t))

	report := run(t, dir, variables, "go", "test", "-count=1", "-v", ".")
	for _, name := range []string{"InThisProcess", "InAContainer"} {
		if !strings.Contains(report, "--- PASS: TestSalesAddUp/"+name) {
			t.Errorf("%s has not run:\n%s", name, report)
		}
	}
}

//go:build long && unix

package monitoring

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/holdfast-mqtt/holdfast/test/site"
)

const root = "../.."

func TestMain(m *testing.M) { site.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	must(t, err)
	return string(text)
}

func program(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Fatalf("%v; install Prometheus, on Debian with: apt-get install prometheus", err)
	}
	return path
}

type rule struct {
	Alert, Expr         string
	Labels, Annotations map[string]string
}

func rules(t *testing.T) []rule {
	var file struct{ Groups []struct{ Rules []rule } }
	must(t, yaml.Unmarshal([]byte(read(t, "deploy/alerts.yml")), &file))
	if len(file.Groups) != 1 || len(file.Groups[0].Rules) == 0 {
		t.Fatalf("want one group of rules, and have %+v", file)
	}
	return file.Groups[0].Rules
}

func TestLongEveryAlertFiresInItsCaseAndSaysWhatToDo(t *testing.T) {
	t.Parallel()
	cases := read(t, "deploy/alerts_test.yml")
	for _, r := range rules(t) {
		if r.Labels["severity"] == "" || r.Annotations["summary"] == "" || r.Annotations["action"] == "" {
			t.Errorf("%s lacks a severity, a summary or an action", r.Alert)
		}
		if !strings.Contains(cases, `alertname="`+r.Alert+`"`) || !strings.Contains(cases, r.Alert+" is quiet") {
			t.Errorf("%s lacks a case in alerts_test.yml", r.Alert)
		}
	}
	for _, args := range [][]string{{"check", "config", "prometheus.yml"}, {"test", "rules", "alerts_test.yml"}} {
		promtool := exec.CommandContext(t.Context(), program(t, "promtool"), args...)
		promtool.Dir = filepath.Join(root, "deploy")
		if output, err := promtool.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", promtool, err, output)
		}
	}
}

//go:build long && unix

package monitoring

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

type prometheus struct{ address string }

// startPrometheus runs deploy/prometheus.yml, with the nodes in place of Compose's services.
func startPrometheus(t *testing.T, nodes []*site.Node) prometheus {
	dir, p := t.TempDir(), prometheus{brokertest.FreeAddress(t)}
	config := strings.Replace(read(t, "deploy/prometheus.yml"), "scrape_interval: 5s", "scrape_interval: 2s", 1)
	for _, n := range nodes {
		config = strings.Replace(config, fmt.Sprintf("%s-%s:9100", n.Role, n.Name), n.MetricsAddress(), 1)
	}
	if strings.Contains(config, ":9100\"") {
		t.Fatalf("a target is not one of the test's:\n%s", config)
	}
	must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "alerts.yml"), []byte(read(t, "deploy/alerts.yml")), 0o600))
	server := exec.Command(program(t, "prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address="+p.address)
	server.Dir = dir
	process.Start(t, server).Awaits("Server is ready")
	return p
}

func (p prometheus) get(t *testing.T, path string) ([]byte, error) {
	response, err := (&http.Client{Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + p.address + path)
	must(t, err)
	body, err := io.ReadAll(response.Body)
	must(t, errors.Join(err, response.Body.Close()))
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(string(body))
	}
	return body, nil
}

// query returns the labels of each series in the result.
func (p prometheus) query(t *testing.T, expression string) (series []map[string]string) {
	t.Helper()
	body, err := p.get(t, "/api/v1/query?query="+url.QueryEscape(expression))
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	var answer struct {
		Data struct {
			Result []struct{ Metric map[string]string }
		}
	}
	must(t, json.Unmarshal(body, &answer))
	for _, result := range answer.Data.Result {
		series = append(series, result.Metric)
	}
	return series
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	must(t, json.Unmarshal([]byte(read(t, "deploy/grafana-dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	if len(queries) == 0 {
		t.Fatal("the dashboard has no queries")
	}
	return queries
}

var (
	selectors = regexp.MustCompile(`\b(up\b|(holdfast|process|go)_\w+)(\{[^}]*\})?`)
	histogram = regexp.MustCompile(`_(bucket|sum|count)$`)
)

func TestLongARunningSystemHasEveryMetricThatIsNamed(t *testing.T) {
	t.Parallel()
	s := site.New(t, "commands: {filter: +/+/commands/#}\nroles: {device: {expect: 1h}}\n")
	storetest.Open(t, s.Mongod.URL()).Report(store.GroupReport{GroupID: store.GroupID{Name: "billing", State: "billing"}})
	nodes := slices.Concat(s.Start(site.Broker, "a", "b"), s.StartWorkers("1", "2"))
	s.Run("backup", filepath.Join(t.TempDir(), "backup"), "--no-keys")
	p := startPrometheus(t, nodes)
	testenv.Eventually(t, "each heartbeat's canary through each broker", func() bool {
		return len(p.query(t, "holdfast_heartbeat_canary_seconds > 0")) == 4 && len(p.query(t, "up == 1")) == len(nodes)
	})

	queries := dashboardQueries(t)
	loaded, err := p.get(t, "/api/v1/rules")
	must(t, err)
	for _, r := range rules(t) {
		queries = append(queries, r.Expr)
		if !strings.Contains(string(loaded), r.Alert) {
			t.Errorf("Prometheus has not loaded %s", r.Alert)
		}
	}
	for _, query := range queries {
		p.query(t, query)
		// With its labels, so that a misspelt one shows too. No message has been sent: counters start at zero.
		for _, selector := range selectors.FindAllString(query, -1) {
			if len(p.query(t, "last_over_time("+selector+"[10m])")) == 0 {
				t.Errorf("nothing exports %s", selector)
			}
		}
	}

	manual := read(t, "docs/monitoring.md")
	for _, labels := range p.query(t, `count by (__name__) ({__name__=~"holdfast_.+"})`) {
		parts := strings.SplitN(histogram.ReplaceAllString(labels["__name__"], ""), "_", 3)
		_, section, _ := strings.Cut(manual, "### `holdfast_"+parts[1]+"_`")
		section, _, _ = strings.Cut(section, "\n#")
		if !strings.Contains(section, "`"+parts[2]+"`") {
			t.Errorf("docs/monitoring.md lacks %s", labels["__name__"])
		}
	}

	report := s.Status()
	if report.State != status.OK || len(report.Routes) != 6 {
		t.Errorf("the status is %+v", report)
	}
	for _, route := range report.Routes {
		if route.Canary == nil && !config.IsBuiltInRoute(route.Name) {
			t.Errorf("the status has no canary of broker %s", route.Broker)
		}
	}
	counted := p.query(t, `{__name__=~"holdfast_(broker_(received|drops)|ingest_messages|dedupe_(stored|duplicates|failed))_total"} > 0`)
	if store := report.Store; store.Messages+store.Failed+store.Duplicates > 0 || len(counted) > 0 {
		t.Errorf("canaries count as messages, in %+v and %v", store, counted)
	}
}

//go:build long && unix

package readers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

var must = storetest.Must

func TestMain(m *testing.M) { site.Main(m) }

// fixture is an installation whose store the test fills by itself.
type fixture struct {
	*storetest.Database
	t    *testing.T
	site *site.Site
	// dir is the programs' working folder, and env has their variables.
	dir string
	env []string
	// made counts the messages that message has returned.
	made int
}

func newFixture(t *testing.T, url string) *fixture {
	f := &fixture{Database: storetest.Open(t, url), t: t, site: site.NewWithProgram(t, site.Program(t), url, ""), dir: t.TempDir()}
	testenv.Eventually(t, "the store", func() bool { return f.Check(t.Context()) == nil })
	return f
}

func onSQLite(t *testing.T) *fixture {
	return newFixture(t, "sqlite:"+filepath.Join(t.TempDir(), "holdfast.db"))
}

func onMongoDB(t *testing.T) *fixture { return newFixture(t, testenv.StartMongod(t).URL()) }

func onEachStore(t *testing.T, test func(*testing.T, *fixture)) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *fixture{"sqlite": onSQLite, "mongodb": onMongoDB} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

// message returns a new message, which is not stored yet.
func (f *fixture) message(tenant, device, payload string) store.Message {
	f.made++
	return storetest.Keyed(store.Message{
		Tenant: tenant, ID: storetest.ID(f.made), Client: device, Topic: tenant + "/" + device + "/telemetry",
		Payload: []byte(payload), ReceivedAt: time.Now(),
	})
}

// put stores a new message, and returns its key.
func (f *fixture) put(tenant, device, payload string) string {
	m := f.message(tenant, device, payload)
	f.Put(m)
	return m.Key.String()
}

// process starts "holdfast process".
func (f *fixture) process(args ...string) *process.Process {
	cmd := exec.Command(site.Program(f.t), slices.Concat([]string{"process", "--dir", string(f.site.Dir)}, args)...)
	cmd.Dir, cmd.Env = f.dir, f.site.Shell("", f.env...).Env
	return process.Start(f.t, cmd)
}

func (f *fixture) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(f.dir, name))
	return string(text)
}

// report is what the store's only group says about itself.
func (f *fixture) report() (report store.GroupStatus) {
	reports, err := f.GroupReports(f.t.Context())
	must(f.t, err)
	if len(reports) == 1 {
		return reports[0]
	}
	return report
}

// awaitSetAside wants exactly these keys set aside, each with an error that has its text.
func (f *fixture) awaitSetAside(p *process.Process, errors map[string]string) {
	f.t.Helper()
	p.Until("messages to be set aside", func() bool { return f.report().SetAside >= int64(len(errors)) })
	report := f.report()
	if len(report.Latest) != len(errors) {
		f.t.Fatalf("set aside: %+v, want %v", report.Latest, errors)
	}
	for _, note := range report.Latest {
		if says, expected := errors[note.Key]; !expected || !strings.Contains(note.Error, says) {
			f.t.Errorf("set aside: %+v, want %v", note, errors)
		}
	}
}

// keysIn lists the keys of JSON lines. It leaves out a last line that is cut short.
func keysIn(t *testing.T, lines string) (keys []string) {
	for line := range strings.Lines(lines[:strings.LastIndexByte(lines, '\n')+1]) {
		var message struct {
			Key string `json:"_id"`
		}
		must(t, json.Unmarshal([]byte(line), &message))
		keys = append(keys, message.Key)
	}
	return keys
}

func repositoryFile(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("..", "..", name))
	must(t, err)
	return path
}

// run returns the output of a command that must succeed.
func run(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &complaint)
	}
	return strings.TrimSpace(string(output))
}

func freeAddress(t *testing.T) string { return fmt.Sprint("127.0.0.1:", testenv.FreePort(t)) }

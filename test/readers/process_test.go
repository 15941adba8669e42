//go:build long && unix

package readers

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/node/service"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
)

// documentedScript is the shell program of docs/process.md, which appends to messages.jsonl.
func documentedScript(t *testing.T) string {
	manual, err := os.ReadFile(repositoryFile(t, "docs/process.md"))
	must(t, err)
	_, rest, _ := strings.Cut(string(manual), "This is a whole program:\n\n```sh\n")
	script, _, found := strings.Cut(rest, "```")
	if !found {
		t.Fatal("docs/process.md has no shell program")
	}
	return script
}

// record runs a group with the documented script.
func (f *fixture) record(args ...string) *process.Process {
	return f.process(append(args, "--", "sh", "-c", documentedScript(f.t))...)
}

// awaitRecorded wants exactly these keys, in any order, and then empties the file.
func (f *fixture) awaitRecorded(p *process.Process, want ...string) {
	f.t.Helper()
	p.Until("the messages", func() bool {
		got := keysIn(f.t, f.file("messages.jsonl"))
		return !slices.ContainsFunc(want, func(key string) bool { return !slices.Contains(got, key) })
	})
	p.Stop()
	if got := keysIn(f.t, f.file("messages.jsonl")); len(got) != len(want) {
		f.t.Fatalf("the program got %v, want %v", got, want)
	}
	must(f.t, os.Remove(filepath.Join(f.dir, "messages.jsonl")))
}

func TestLongAGroupSelectsAndGoesOnWhereItWas(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fixture) {
		flags := []string{"log", "--tenant", "01", "--tenant", "2", "--topic", "+/pump/#", "--batch", "1", "--keep-marks", "30d"}
		f.put("3", "pump", "1")
		f.put("1", "fan", "2")
		f.awaitRecorded(f.record(flags...), f.put("1", "pump", "3"), f.put("2", "pump", "4"))
		meanwhile := f.put("1", "pump", "5")
		f.awaitRecorded(f.record(flags...), meanwhile)
		f.record("log", "--tenant", "3").Exits(1).Awaits("reset")
	})
}

func TestLongANewGroupStartsWhereItIsTold(t *testing.T) {
	t.Parallel()
	f := onSQLite(t)
	old, recent := f.message("1", "pump", "1"), f.message("1", "pump", "2")
	old.ReceivedAt, recent.ReceivedAt = time.Now().Add(-2*time.Hour), time.Now().Add(-time.Minute)
	f.Put(old, recent)
	f.awaitRecorded(f.record("all", "--start", "oldest"), old.Key.String(), recent.Key.String())
	f.awaitRecorded(f.record("recent", "--start", "1h"), recent.Key.String())
	atEnd := f.record("new", "--start", "end").Awaits("msg=ready")
	f.awaitRecorded(atEnd, f.put("1", "pump", "3"))
}

func TestLongTwoInstancesShareAGroupAndOneTakesOver(t *testing.T) {
	t.Parallel()
	f := onSQLite(t)
	start := func(file string) *process.Process {
		return f.process("log", "--", "sh", "-c", strings.ReplaceAll(documentedScript(t), "messages.jsonl", file))
	}
	first, second := start("first"), start("second")
	second.Until("an even share", func() bool {
		running := f.report().Running()
		return len(running) == 2 && running[0].Partitions == 32 && running[1].Partitions == 32
	})
	var want []string
	recorded := func() []string { return append(keysIn(t, f.file("first")), keysIn(t, f.file("second"))...) }
	sendFromEachDevice := func() {
		for device := range 40 {
			want = append(want, f.put("1", fmt.Sprint("pump-", device), "1"))
		}
		second.Until("the messages", func() bool { return len(recorded()) >= len(want) })
	}
	sendFromEachDevice()
	if f.file("first") == "" || f.file("second") == "" {
		t.Error("one instance got every message")
	}
	first.Stop()
	sendFromEachDevice()
	second.Stop()
	if got := recorded(); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the programs got %v, want each of %v once", got, want)
	}
}

func TestLongStateInAnotherDatabaseOutlivesTheStore(t *testing.T) {
	t.Parallel()
	f := onMongoDB(t)
	restored := f.message("1", "pump", "1")
	f.Put(restored)
	f.awaitRecorded(f.record("log", "--state", "kept"), restored.Key.String())

	must(t, testenv.MongoDatabase(t, f.URL).Drop(t.Context()))
	f.Database = storetest.Open(t, f.URL)
	f.Put(restored)
	f.awaitRecorded(f.record("log", "--state", "kept"), f.put("1", "pump", "2"))
}

// fragile is the documented script, but it crashes on one word and hangs on another.
func fragile(t *testing.T) string {
	faults := `case $line in *'"crash"'*) exit 3;; *'"hang"'*) sleep 1000 & echo $! > hanging; wait;; esac; case $line in`
	return strings.Replace(documentedScript(t), "case $line in", faults, 1)
}

func TestLongOnlyTheMessagesThatCrashOrHangAProgramAreSetAside(t *testing.T) {
	t.Parallel()
	f := onSQLite(t)
	before := f.put("1", "pump", "1")
	crash, between, hang := f.put("1", "pump", "crash"), f.put("1", "pump", "2"), f.put("1", "fan", "hang")
	after := f.put("1", "fan", "3")
	p := f.process("log", "--timeout", "2s", "--", "sh", "-c", fragile(t))
	f.awaitSetAside(p, map[string]string{crash: "exit status 3", hang: "did not answer within --timeout"})
	f.awaitRecorded(p, before, between, after)
}

func TestLongAProgramDoesNotOutliveAKill(t *testing.T) {
	t.Parallel()
	f := onSQLite(t)
	f.put("1", "pump", "hang")
	p := f.process("log", "--timeout", "50s", "--", "sh", "-c", "echo $$ > program; "+fragile(t))
	p.Until("the program to hang", func() bool { return f.file("hanging") != "" }).End(os.Kill)
	for _, name := range []string{"program", "hanging"} {
		testenv.Eventually(t, "the end of the process in "+name, func() bool {
			state, _ := exec.Command("ps", "-o", "stat=", "-p", strings.TrimSpace(f.file(name))).Output()
			return len(state) == 0 || state[0] == 'Z'
		})
	}
}

func TestLongAProgramThatCannotStartLeavesNoGroup(t *testing.T) {
	t.Parallel()
	f := onSQLite(t)
	f.put("1", "pump", "1")
	f.process("log", "--", "./missing").Exits(1).Awaits("cannot start the program")
	f.process("log", "--", "sh", "-c", "echo no licence >&2; exit 4").Exits(1).Awaits("no licence").Awaits("exit status 4")
	f.process("log", "--timeout", "1s", "--", "cat").Exits(1).Awaits(`must print the line "done TOKEN"`)
	if report := f.report(); report.Name != "" {
		t.Errorf("the store has the report %+v", report)
	}
}

func TestLongAnInstanceJoinsOnlyOnceAnEmptyBatchIsDone(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "right" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer server.Close()
	const script = `while read -r line; do
		if grep -q right headers; then answer=done; else answer=later; fi
		echo $answer "$(echo "$line" | cut -d '"' -f 4)"
	done`
	for cause, receiver := range map[string][]string{
		"check the credentials": {"--post", server.URL, "--headers", "headers"},
		"answered later":        {"--", "sh", "-c", script},
	} {
		f, monitor := onSQLite(t), freeAddress(t)
		setKey := func(key string) { must(t, os.WriteFile(filepath.Join(f.dir, "headers"), []byte("X-Key: "+key), 0o600)) }
		setKey("wrong")
		p := f.process(append([]string{"hook", "--metrics", monitor}, receiver...)...).Awaits("waiting to join").Awaits(cause)
		err := service.Probe(t.Context(), monitor, service.PathReady)
		if !strings.Contains(fmt.Sprint(err), cause) || p.Says("msg=ready") || f.report().Name != "" {
			t.Errorf("the probe gives %v, the report is %+v, and the log is %s", err, f.report(), p.Output())
		}
		setKey("right")
		p.Awaits("msg=ready").Stop()
	}
}

func TestLongAnEndpointsOutageSetsNothingAsideAndItsRefusalDoes(t *testing.T) {
	t.Parallel()
	f := onSQLite(t)
	var away atomic.Bool
	var received storetest.Log
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch {
		case away.Load() || r.Header.Get("X-Key") != "hunter2":
			http.Error(w, "no database", http.StatusInternalServerError)
		case strings.Contains(string(body), `"bad"`):
			http.Error(w, "no such meter", http.StatusUnprocessableEntity)
		default:
			_, _ = received.Write(body)
		}
	}))
	defer server.Close()
	must(t, os.WriteFile(filepath.Join(f.dir, "headers"), []byte("X-Key: hunter2\r\n"), 0o600))
	f.env = []string{"HOLDFAST_POST=" + server.URL + "/hunter2"}
	monitor := freeAddress(t)
	p := f.process("hook", "--headers", "headers", "--metrics", monitor).Awaits("msg=ready")
	isReady := func() bool { return service.Probe(t.Context(), monitor, service.PathReady) == nil }

	away.Store(true)
	first, bad, last := f.put("1", "pump", "1"), f.put("1", "pump", "bad"), f.put("1", "pump", "2")
	p.Awaits("no database").Until("the process not to be ready", func() bool { return !isReady() })
	away.Store(false)
	f.awaitSetAside(p, map[string]string{bad: "422 Unprocessable Entity: no such meter"})
	p.Until("the last message", func() bool { return received.Count(last) > 0 }).Until("the process to be ready", isReady)
	if got := keysIn(t, received.String()); !slices.Equal(got, []string{first, last}) {
		t.Errorf("the endpoint took %v, want %s and %s", got, first, last)
	}
	p.Until("the metrics to count both", func() bool { return strings.Contains(scrape(t, monitor), `holdfast_processor_handled_total 2`) })
	p.Stop()
	if p.Says("hunter2") {
		t.Errorf("the log has a secret: %s", p.Output())
	}
}

func scrape(t *testing.T, monitor string) string {
	response, err := http.Get(fmt.Sprint("http://", monitor, service.PathMetrics))
	must(t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return string(text)
}

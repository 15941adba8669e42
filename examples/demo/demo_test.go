//go:build long && unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// outcome is a finished run of the demo.
type outcome struct {
	status        int
	story, errors string
}

// play runs the demo in a process group of its own, as a terminal would, and checks that it leaves
// no file and no process. hear, which may be nil, gets each line of the story.
func play(t *testing.T, demo string, hear func(line string, pid int), args ...string) outcome {
	t.Helper()
	temporary := t.TempDir()
	cmd := exec.CommandContext(t.Context(), demo, args...)
	cmd.Env = append(os.Environ(), "TMPDIR="+temporary, "HOLDFAST_STORE=sqlite:/no/such/folder/real.db")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	var story, complaints strings.Builder
	cmd.Stderr = &complaints
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	group := -cmd.Process.Pid
	overdue := time.AfterFunc(5*time.Minute, func() { _ = syscall.Kill(group, syscall.SIGKILL) })
	defer overdue.Stop()
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		fmt.Fprintln(&story, lines.Text())
		if hear != nil {
			hear(lines.Text(), cmd.Process.Pid)
		}
	}
	_ = cmd.Wait() // the outcome has the status
	if syscall.Kill(group, syscall.SIGKILL) == nil {
		t.Error("the demo has left processes running")
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("the demo has left %v (%v)", left, err)
	}
	return outcome{cmd.ProcessState.ExitCode(), story.String(), complaints.String()}
}

func (o outcome) is(t *testing.T, status int, texts ...string) {
	t.Helper()
	all := o.story + o.errors
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("the output lacks %q", text)
		}
	}
	if passed := strings.Contains(all, "Every check passed"); t.Failed() || o.status != status || passed != (status == 0) {
		t.Fatalf("status %d, want %d:\n%s", o.status, status, all)
	}
}

func TestLongDemo(t *testing.T) {
	bin := t.TempDir()
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", bin, ".", "../../cmd/holdfast").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	demo, holdfast := filepath.Join(bin, "demo"), filepath.Join(bin, "holdfast")

	t.Run("tells its story", func(t *testing.T) {
		play(t, demo, nil).is(t, 0, `lamp-3 gets "night mode"`, `gets "21 C", "24 C" again`, `gets only "open"`,
			"handed on to worker-2", "goes to 1/office/dead", `wakes on broker b, and gets "half", "shut" in order`,
			"kill -9", "all 3000 readings, each exactly once")
	})

	for name, c := range map[string]struct{ sabotage, says string }{
		"a lost disk":        {`[ "$1 $3" = "broker a" ] && rm -rf "$5/journal/a"`, "acknowledged readings are lost"},
		"a wrong channel":    {`[ "$1" = init ] && sed 's/type: latest/type: append/' "$7" >"$7.new" && mv "$7.new" "$7"`, `panel got ["shut"]`},
		"a stray command":    {`[ "$1 $3" = "certs valve" ] && "$0" send valve --tenant 1 '{"text":"stray"}' --dir "${10}" --config "${12}"`, `valve got ["stray"]`},
		"a worker that ends": {`[ "$1" = dedupe ] && echo no room >&2 && exit 3`, "dedupe 1 ended by itself, with exit status 3:\nno room"},
	} {
		t.Run("notices "+name, func(t *testing.T) {
			script := filepath.Join(t.TempDir(), "holdfast")
			if err := os.WriteFile(script, fmt.Appendf(nil, "#!/bin/sh\n%s\nexec '%s' \"$@\"\n", c.sabotage, holdfast), 0o700); err != nil {
				t.Fatal(err)
			}
			play(t, demo, nil, "-holdfast", script).is(t, 1, c.says)
		})
	}

	for name, send := range map[string]func(pid int) error{
		"Ctrl-C":  func(pid int) error { return syscall.Kill(-pid, syscall.SIGINT) },
		"SIGTERM": func(pid int) error { return syscall.Kill(pid, syscall.SIGTERM) },
	} {
		t.Run("cleans up after "+name, func(t *testing.T) {
			play(t, demo, func(line string, pid int) {
				if strings.Contains(line, "lamp-1 gets") {
					if err := send(pid); err != nil {
						t.Error(err)
					}
				}
			}, "-holdfast", holdfast).is(t, 1, "demo: interrupted")
		})
	}

	t.Run("names a missing binary", func(t *testing.T) {
		play(t, demo, nil, "-holdfast", filepath.Join(bin, "absent")).is(t, 1, "absent: no such file")
	})
}

//go:build unix

package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// prelude gives a script the function batch, which reads one batch into $lines and $token.
const prelude = `cd "$0"; echo $$ >> starts
batch() {
  lines=
  while read -r line; do
    case $line in
      '{"end":"'*) token=${line#'{"end":"'}; token=${token%'"}'}; return;;
      *) lines="$lines$line";;
    esac
  done
  return 1
}
`

// scripted is a Program that runs a shell script in a folder of its own.
type scripted struct {
	*Program
	t   *testing.T
	dir string
	log *storetest.Log
}

func newScripted(t *testing.T, script string) *scripted {
	s := &scripted{t: t, dir: t.TempDir(), log: new(storetest.Log)}
	stderr, err := os.Create(filepath.Join(s.dir, "stderr"))
	must(t, err)
	s.Program = NewProgram([]string{"sh", "-c", prelude + script, s.dir}, stderr, s.log.Logger())
	t.Cleanup(func() {
		s.Close()
		must(t, stderr.Close())
	})
	return s
}

// onPoison runs a script that answers done, but for a batch with the word poison.
func onPoison(t *testing.T, action string) *scripted {
	return newScripted(t, `while batch; do case $lines in *poison*) `+action+`;; *) echo done $token;; esac; done`)
}

func (s *scripted) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.dir, name))
	return string(text)
}

func (s *scripted) handle(topics ...string) error {
	return s.Handle(s.t.Context(), onTopics(topics...))
}

// timeOut ends a call's time once the script has written the file "hanging".
func (s *scripted) timeOut(batch []store.Message) error {
	ctx, expire := newExpiring(s.t)
	result := make(chan error, 1)
	go func() { result <- s.Handle(ctx, batch) }()
	testenv.Eventually(s.t, "the script to hang", func() bool { return s.file("hanging") != "" || len(result) > 0 })
	expire()
	return <-result
}

func (s *scripted) wantStarts(want int) {
	s.t.Helper()
	if got := strings.Count(s.file("starts"), "\n"); got != want {
		s.t.Errorf("the script started %d times, want %d", got, want)
	}
}

// awaitDeath takes a file with a process's ID. A container's first process may leave the dead unreaped.
func (s *scripted) awaitDeath(name string) {
	pid := strings.Fields(s.file(name))[0]
	testenv.Eventually(s.t, "the end of the process in "+name, func() bool {
		state, _ := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
		return len(state) == 0 || state[0] == 'Z'
	})
}

func TestAProgramsAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		action string
		want   outcome
		says   string
		starts int
	}{
		"done":                {`echo done $token`, marked, "", 1},
		"failed":              {`echo failed $token no such meter`, counted, "failed: no such meter", 1},
		"later":               {`echo later $token the ledger is away`, outage, "later: the ledger is away", 1},
		"BOM and CRLF":        {`printf '\357\273\277done %s\r\n' $token`, marked, "", 1},
		"debug prints":        {`echo done; echo "$lines"; echo "$line"; echo done $token or not; echo failed $token`, counted, "failed", 1},
		"two answers":         {`echo failed $token; echo done $token`, counted, "failed", 1},
		"a long line's tail":  {`printf '%4096s' x; echo done $token; echo failed $token`, counted, "failed", 1},
		"control characters":  {`printf 'failed %s \033[2J\377\n' $token`, counted, `\x1b[2J\xff`, 1},
		"a long reason":       {`printf 'failed %s %09000d\n' $token 0`, counted, ": " + strings.Repeat("0", maxQuotedRunes) + "...", 1},
		"crash":               {`exit 3`, counted, "exit status 3", 2},
		"exit 0 with no word": {`echo bye; exit 0`, counted, "(exit status 0); its last line was: bye", 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := onPoison(t, c.action)
			wantOutcome(t, s.handle("good", "poison"), c.want, c.says)
			wantOutcome(t, s.handle("good"), marked, "")
			s.wantStarts(c.starts)
		})
	}
}

func TestAnAnswerCountsThoughTheProgramThenExits(t *testing.T) {
	s := onPoison(t, `printf 'done %s' $token; exit 1`)
	wantOutcome(t, s.handle("poison"), marked, "")
	<-s.child.exited
	wantOutcome(t, s.handle("good"), marked, "")
	s.wantStarts(2)
}

func TestAnAnswerToAnEarlierBatchMarksNothing(t *testing.T) {
	s := newScripted(t, `batch; echo done $token; old=$token; batch; echo done $old; echo later $token`)
	wantOutcome(t, s.handle("good"), outage, "answered later")
}

func TestAProgramGetsNoMessageUntilItHasDoneAnEmptyBatch(t *testing.T) {
	s := newScripted(t, `while batch; do printf '%s' "$lines" >> got; if [ -e up ]; then echo done $token; else echo later $token no ledger; fi; done`)
	wantOutcome(t, s.Start(t.Context()), outage, "later: no ledger")
	wantOutcome(t, s.handle("good"), outage, "later: no ledger")
	if got := s.file("got"); got != "" {
		t.Errorf("the program got %s", got)
	}
	must(t, os.WriteFile(filepath.Join(s.dir, "up"), nil, 0o600))
	wantOutcome(t, s.handle("good"), marked, "")
	s.wantStarts(1)
}

func TestAProgramMayWriteUTF16(t *testing.T) {
	s := newScripted(t, `printf '\377\376'; while batch; do printf 'done %s\r\n' $token | iconv -f UTF-8 -t UTF-16LE; done`)
	wantOutcome(t, s.handle("good"), marked, "")
}

func TestAHungProgramIsKilledWithItsChildren(t *testing.T) {
	for name, child := range map[string]string{"silent": "sleep 1000", "flooding": "yes done", "one endless line": "cat /dev/zero"} {
		t.Run(name, func(t *testing.T) {
			s := onPoison(t, `trap '' TERM; `+child+` & echo $! > hanging; wait`)
			wantOutcome(t, s.timeOut(onTopics("poison")), counted, "did not answer within --timeout")
			s.awaitDeath("starts")
			s.awaitDeath("hanging")
			wantOutcome(t, s.handle("good"), marked, "")
			if log := s.log.String(); len(log) > 4000 {
				t.Errorf("the log has %d bytes", len(log))
			}
		})
	}
}

func TestAProgramThatTakesNothingIsAnOutage(t *testing.T) {
	beyondAPipe := storetest.Messages(0, 200)
	for name, c := range map[string]struct{ script, says string }{
		"dies at once":          {`exit 7`, "exit status 7"},
		"dies on no messages":   {`batch; exit 7`, "exit status 7"},
		"fails on no messages":  {`batch; echo failed $token no table`, "at its start: no table"},
		"repeats its input":     {`batch; echo "$line"; exit`, `must print the line "done TOKEN"`},
		"answers unasked":       {`yes done & echo $! > hanging; wait`, "flush its output"},
		"serves a single batch": {`batch; echo done $token`, "batch after batch"},
		"stops reading":         {`batch; echo done $token; echo $$ > hanging; sleep 1000`, "did not answer within --timeout"},
	} {
		t.Run(name, func(t *testing.T) {
			wantOutcome(t, newScripted(t, c.script).timeOut(beyondAPipe), outage, c.says)
		})
	}
	missing := NewProgram([]string{filepath.Join(t.TempDir(), "missing")}, os.Stderr, new(storetest.Log).Logger())
	wantOutcome(t, missing.Handle(t.Context(), beyondAPipe), outage, "cannot start the program")
}

// A program that exits right after its answer can be closed already when the next batch comes.
func TestAClosedChildHasTakenNothing(t *testing.T) {
	s := onPoison(t, `exit 1`)
	must(t, s.Start(t.Context()))
	s.child.close()
	_, err := s.child.ask(t.Context(), nil)
	if silence, ok := errors.AsType[*unanswered](err); !ok || silence.taken {
		t.Errorf("got %v", err)
	}
}

// dueAt has a deadline, but never ends.
type dueAt struct {
	context.Context
	deadline time.Time
}

func (d dueAt) Deadline() (time.Time, bool) { return d.deadline, true }

func TestASlowStartIsNotTakenOutOfABatchsTime(t *testing.T) {
	s := onPoison(t, `exit 1`)
	ctx := dueAt{t.Context(), time.Now()}
	wantOutcome(t, s.Handle(ctx, onTopics("good")), outage, "took much of")
	wantOutcome(t, s.Handle(ctx, onTopics("good")), marked, "")
	s.wantStarts(1)
}

func TestAStopCountsAgainstNoMessage(t *testing.T) {
	s := onPoison(t, `echo $$ > hanging; sleep 1000`)
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- s.Handle(ctx, onTopics("poison")) }()
	testenv.Eventually(t, "the script to hang", func() bool { return s.file("hanging") != "" })
	stop()
	wantOutcome(t, <-result, outage, "was stopped")
}

func TestCloseLetsTheProgramFinishAndLeavesNoChild(t *testing.T) {
	s := newScripted(t, `sleep 1000 & echo $! > child; while batch; do echo done $token; done; echo goodbye >&2`)
	must(t, s.Start(t.Context()))
	s.Close()
	if got := s.file("stderr"); got != "goodbye\n" {
		t.Errorf("its standard error is %q", got)
	}
	s.awaitDeath("child")
}

func TestAMessagesTextIsOnlyInput(t *testing.T) {
	s := newScripted(t, `while batch; do printf '%s' "$lines" >> got; echo done $token; done`)
	topic := fmt.Sprintf("$(touch %[1]s/ran) `touch %[1]s/ran`; '", s.dir)
	wantOutcome(t, s.handle(topic), marked, "")
	if _, err := os.Stat(filepath.Join(s.dir, "ran")); err == nil || !strings.Contains(s.file("got"), topic) {
		t.Errorf("the topic ran as a command, or changed: %s", s.file("got"))
	}
}

//go:build long && unix

package readers

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
)

const meters = 8

// totals runs examples/process-postgres, and knows what it should have added up.
type totals struct {
	*fixture
	postgres            *postgres
	random              *rand.Rand
	readings, wattHours [meters]int
	sent                int
}

func newTotals(t *testing.T, f *fixture) *totals {
	for _, name := range []string{"package.json", "package-lock.json", "totals.js", "schema.sql"} {
		text, err := os.ReadFile(repositoryFile(t, "examples/process-postgres/"+name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(f.dir, name), text, 0o600))
	}
	run(t, exec.Command("npm", "ci", "--prefix", f.dir, "--engine-strict", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund"))
	s := &totals{fixture: f, postgres: startPostgres(t), random: rand.New(rand.NewPCG(1, 2))}
	s.postgres.query(f.file("schema.sql"))
	f.env = s.postgres.env
	return s
}

func (s *totals) start() *process.Process {
	return s.process("totals", "--batch", "10", "--", "sh", "-c", "echo $$ > pid; exec node totals.js").Awaits("the program has started")
}

func (s *totals) send(count int) {
	var messages []store.Message
	for range count {
		meter, wattHours := s.random.IntN(meters), 1+s.random.IntN(1000)
		s.readings[meter]++
		s.wattHours[meter] += wattHours
		messages = append(messages, s.message("1", fmt.Sprint("meter-", meter), fmt.Sprintf(`{"wattHours":%d}`, wattHours)))
	}
	s.Put(messages...)
	s.sent += count
}

func (s *totals) number(sql string) int {
	n, err := strconv.Atoi(s.postgres.query(sql))
	must(s.t, err)
	return n
}

func (s *totals) handled() int { return s.number("SELECT count(*) FROM handled") }

// betweenCommitAndAnswer has fault strike where it does most harm: PostgreSQL commits a batch that the
// program has no more time to answer.
func (s *totals) betweenCommitAndAnswer(p *process.Process, fault func()) {
	s.awaitExact(p)
	lock := s.postgres.command("psql", "--no-psqlrc")
	statements, err := lock.StdinPipe()
	must(s.t, err)
	holder := process.Start(s.t, lock)
	_, err = fmt.Fprintln(statements, "BEGIN; LOCK totals;")
	must(s.t, err)
	holder.Awaits("LOCK TABLE")
	before := s.handled()
	s.send(200)
	p.Until("a batch to wait for the lock", func() bool { return s.number("SELECT count(*) FROM pg_locks WHERE NOT granted") > 0 })
	fault()
	must(s.t, statements.Close())
	holder.Exits(0)
	testenv.Eventually(s.t, "the batch to commit", func() bool { return s.handled() > before })
}

func (s *totals) killProgram() {
	pid, err := strconv.Atoi(strings.TrimSpace(s.file("pid")))
	must(s.t, err)
	must(s.t, syscall.Kill(pid, syscall.SIGKILL))
}

// awaitExact waits until each meter's last reading is handled, which comes after any repeat of an earlier one.
func (s *totals) awaitExact(p *process.Process) {
	s.t.Helper()
	p.Until("every reading", func() bool { return s.handled() >= s.sent })
	var want []string
	for meter := range meters {
		want = append(want, fmt.Sprintf("1|meter-%d|%d|%d", meter, s.readings[meter], s.wattHours[meter]))
	}
	if got := s.postgres.query("SELECT * FROM totals ORDER BY device"); got != strings.Join(want, "\n") {
		s.t.Fatalf("the totals are\n%s\nwant\n%s", got, strings.Join(want, "\n"))
	}
}

func TestLongTotalsInPostgreSQLAreExact(t *testing.T) {
	onEachStore(t, func(t *testing.T, f *fixture) {
		s := newTotals(t, f)
		s.send(500)
		bad := s.put("1", "broken", `{"wattHours":"many"}`)
		p := s.start()
		s.awaitSetAside(p, map[string]string{bad: "invalid input syntax"})

		for range 3 {
			s.betweenCommitAndAnswer(p, s.killProgram)
		}
		s.betweenCommitAndAnswer(p, func() { p.End(os.Kill) })
		p = s.start()
		s.awaitExact(p)

		s.postgres.crash()
		s.send(200)
		p.Awaits("answered later")
		s.postgres.start()
		s.awaitExact(p)
		s.awaitSetAside(p, map[string]string{bad: "invalid input syntax"})

		// The group forgets its marks, so every message comes again. The bad one shows that it does.
		first := s.report().Latest[0].At
		s.site.Run("processors", "reset", "totals", "--forget", "--yes")
		p.Until("the bad reading to be set aside anew", func() bool {
			latest := s.report().Latest
			return len(latest) == 1 && latest[0].At.After(first)
		})
		s.send(200)
		s.awaitExact(p)
		p.Stop()
	})
}

//go:build long && unix

package readers

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
)

// nobody runs the server for root, since PostgreSQL refuses to be root.
const nobody = 65534

// postgres is a real PostgreSQL of one test's own.
type postgres struct {
	t        *testing.T
	bin, dir string
	// env leads a client to it.
	env    []string
	server *process.Process
}

func postgresPrograms(t *testing.T) (dir string) {
	// Debian and Ubuntu keep the server's programs out of PATH.
	packaged, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	for _, name := range append(packaged, "initdb") {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Dir(path)
		}
	}
	t.Fatal("this test needs PostgreSQL: run .ci/install, or put initdb, postgres and psql in PATH")
	return ""
}

func startPostgres(t *testing.T) *postgres {
	dir, err := os.MkdirTemp("", "holdfast-postgres-") //nolint:usetesting // another user cannot enter t.TempDir
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	if os.Geteuid() == 0 {
		must(t, os.Chown(dir, nobody, nobody))
	}
	port := strconv.Itoa(testenv.FreePort(t))
	p := &postgres{t: t, bin: postgresPrograms(t), dir: dir, env: []string{"PGHOST=127.0.0.1", "PGPORT=" + port, "PGUSER=postgres", "PGDATABASE=postgres"}}
	run(t, p.command("initdb", "-D", "data", "--username", "postgres", "--auth", "trust", "--no-locale", "--encoding", "UTF8", "--no-sync"))
	p.start()
	return p
}

func (p *postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), args...)
	cmd.Dir, cmd.Env = p.dir, p.env
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (p *postgres) start() {
	p.server = process.Start(p.t, p.command("postgres", "-D", "data", "-h", "127.0.0.1", "-k", ""))
	p.t.Cleanup(p.crash) // a kill would leave its shared memory behind
	p.server.Awaits("ready to accept connections")
}

// crash is an immediate shutdown, after which the server recovers from its log.
func (p *postgres) crash() { p.server.End(syscall.SIGQUIT) }

// query returns a line for each row, with | between its values.
func (p *postgres) query(sql string) string {
	p.t.Helper()
	return run(p.t, p.command("psql", "--no-psqlrc", "--no-align", "--tuples-only", "--command", sql))
}

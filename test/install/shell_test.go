//go:build long && unix

package install

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/test/process"
)

const (
	module   = "github.com/holdfast-mqtt/holdfast"
	checkout = "../.."
	// version is the tag of a release that exists only here.
	version = "v0.0.99"
)

// shell runs programs in one folder, with exactly the variables in env.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

// builder has the developer's tools and caches.
func builder(t *testing.T, env ...string) shell {
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "GIT_") })
	// The developer's own settings might sign commits, or lead a URL elsewhere.
	return shell{t, t.TempDir(), slices.Concat(inherited, []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}, env)}
}

// user has an empty folder, and nothing else: no Go, and no other program in PATH.
func user(t *testing.T, env ...string) shell {
	dir := t.TempDir()
	return shell{t, dir, append([]string{"HOME=" + dir, "PATH=" + dir}, env...)}
}

func (s shell) start(program string, args ...string) *process.Process {
	s.t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = s.dir, s.env
	return process.Start(s.t, cmd)
}

// run returns the output of a program that must succeed.
func (s shell) run(program string, args ...string) string {
	s.t.Helper()
	return strings.TrimSpace(s.start(program, args...).Exits(0).Output())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

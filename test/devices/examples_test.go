//go:build long && unix

package devices

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	examples = "../../examples"
	// python is the one for which Debian installs its packages.
	python = "/usr/bin/python3"
)

// program is a command line that runs an example, without the example's own arguments.
type program []string

func (p program) command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(p[0], slices.Concat(p[1:], args)...)
	cmd.Dir = t.TempDir()
	return cmd
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// prepare runs a command that must succeed, and says what to install if it does not.
func prepare(t *testing.T, needs string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v; this test needs %s\n%s", cmd, err, needs, output)
	}
}

func source(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join(examples, name))
	must(t, err)
	return path
}

func withDebianPaho(t *testing.T) program {
	prepare(t, "Debian's python3-paho-mqtt", python, "-c", "import paho.mqtt.client")
	return program{python, source(t, "device-python/device.py")}
}

func withPaho2(t *testing.T) program {
	prefix := filepath.Join(t.TempDir(), "paho")
	prepare(t, "micromamba", "micromamba", "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", "--no-deps", "paho-mqtt=2.1.0")
	// Where a package lands in a prefix without Python depends on micromamba's version.
	var modules string
	must(t, filepath.WalkDir(prefix, func(path string, _ fs.DirEntry, err error) error {
		if dir, found := strings.CutSuffix(path, "/paho/mqtt/client.py"); found {
			modules = dir
		}
		return err
	}))
	interpreter := []string{"env", "PYTHONPATH=" + modules, python}
	prepare(t, "paho-mqtt 2", append(interpreter, "-c", "from paho.mqtt.client import CallbackAPIVersion")...)
	return append(interpreter, source(t, "device-python/device.py"))
}

func withMQTTJS(t *testing.T) program {
	dir := t.TempDir()
	for _, name := range []string{"package.json", "package-lock.json", "device.js"} {
		content, err := os.ReadFile(source(t, "device-node/"+name))
		must(t, err)
		if strings.Contains(string(content), `"resolved"`) {
			t.Errorf("%s ties users to one registry; run npm install --omit-lockfile-registry-resolved", name)
		}
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	prepare(t, "Node.js 20 or later, with npm", "npm", "ci", "--prefix", dir, "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund")
	return program{"node", filepath.Join(dir, "device.js")}
}

func withLibmosquitto(t *testing.T) program {
	binary := filepath.Join(t.TempDir(), "device")
	prepare(t, "a C compiler and Debian's libmosquitto-dev", "cc", "-O2", "-Wall", "-Wextra", "-Werror", "-o", binary, source(t, "device-c/device.c"), "-lmosquitto")
	return program{binary}
}

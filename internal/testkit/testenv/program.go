// Package testenv gives tests real servers on loopback, and leaves none running afterwards. It
// never skips a test: what it cannot find or install fails the test, with what to install.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gofrs/flock"
)

// condaPackage is where a program comes from when PATH lacks it.
type condaPackage struct {
	dir  string
	spec string
	// pinned prefers the cached copy to one in PATH, because distributions ship versions that misbehave.
	pinned bool
}

func packageOf(program string) (condaPackage, bool) {
	switch {
	case program == "mongod", program == "mongos":
		return condaPackage{dir: "mongodb", spec: "mongodb>=8.0.24,<9"}, true
	case strings.HasPrefix(program, "mosquitto"):
		return condaPackage{dir: "mosquitto", spec: "mosquitto=2.0.20", pinned: true}, true
	case strings.HasPrefix(program, "rabbitmq"):
		return condaPackage{dir: "rabbitmq", spec: "rabbitmq-server=4", pinned: true}, true
	}
	return condaPackage{}, false
}

// Program returns the path of mongod, mosquitto, mosquitto_pub, mosquitto_sub, rabbitmq-server or
// one of their siblings, which it installs into the user's cache if need be. RabbitMQ's scripts
// need their own directory in PATH, to find Erlang.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := findProgram(name)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// NATSServer returns the path of nats-server, which it builds into the user's cache if need be.
// conda-forge has no package of it, and Debian 12's can neither take QoS 2 nor sync each write.
func NATSServer(t testing.TB) string {
	t.Helper()
	const version = "v2.15.3"
	cache, err := os.UserCacheDir()
	if err != nil {
		t.Fatal(err)
	}
	prefix := filepath.Join(cache, "holdfast", "nats-server-"+version)
	if path, err := findIn(prefix, "nats-server"); err == nil {
		return path
	}
	build := exec.Command("go", "install", "github.com/nats-io/nats-server/v2@"+version)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOBIN="+filepath.Join(prefix, "bin"))
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, output)
	}
	path, err := findIn(prefix, "nats-server")
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Newest asks Compose for the newest version that conda-forge has at the first use on this machine.
const Newest = "newest"

// Compose returns the path of docker-compose in one version, which it installs into the user's cache if need be.
func Compose(t testing.TB, version string) string {
	t.Helper()
	pkg := condaPackage{dir: "docker-compose-" + version, spec: "docker-compose==" + version}
	if version == Newest {
		pkg.spec = "docker-compose>=5.5"
	}
	path, err := pkg.install("docker-compose")
	if err != nil {
		t.Fatalf("the test needs %s: install micromamba, with which it fetches that from conda-forge: %v", pkg.spec, err)
	}
	return path
}

func findProgram(name string) (string, error) {
	onPath, pathErr := exec.LookPath(name)
	pkg, known := packageOf(name)
	if !known || pathErr == nil && !pkg.pinned {
		return onPath, pathErr
	}
	cached, err := pkg.install(name)
	switch {
	case err == nil:
		return cached, nil
	case pathErr == nil:
		return onPath, nil
	}
	return "", fmt.Errorf("the tests need %s: put it in PATH, or install micromamba, with which they fetch %s from conda-forge: %w", name, pkg.spec, err)
}

func (p condaPackage) install(program string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "holdfast", p.dir)
	if err := os.MkdirAll(filepath.Dir(prefix), 0o755); err != nil {
		return "", err
	}
	// Test binaries run side by side, and none may use another's half-made installation.
	lock := flock.New(prefix + ".lock")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()

	unfinished := prefix + ".unfinished"
	if _, err := os.Stat(unfinished); err != nil {
		if path, err := findIn(prefix, program); err == nil {
			return path, nil
		}
	}
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(unfinished, nil, 0o644); err != nil {
		return "", err
	}
	create := exec.Command(micromamba, "create", "-q", "-y", "-p", prefix, "--override-channels", "-c", "conda-forge", p.spec)
	if output, err := create.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s", create, err, output)
	}
	if err := os.Remove(unfinished); err != nil {
		return "", err
	}
	return findIn(prefix, program)
}

func findIn(prefix, program string) (string, error) {
	for _, dir := range []string{"bin", "sbin", filepath.Join("Library", "bin")} {
		if path, err := exec.LookPath(filepath.Join(prefix, dir, program)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not in %s", program, prefix)
}

// UseMongoDB installs one release of MongoDB from conda-forge, and selects it for the servers that
// the test starts afterwards. The test must not run in parallel.
func UseMongoDB(t testing.TB, version string) {
	t.Helper()
	mongod, err := condaPackage{dir: "mongodb-" + version, spec: "mongodb=" + version}.install("mongod")
	if err != nil {
		t.Fatalf("this test needs micromamba, to fetch MongoDB %s from conda-forge: %v", version, err)
	}
	t.Setenv("PATH", filepath.Dir(mongod)+string(os.PathListSeparator)+os.Getenv("PATH"))
}

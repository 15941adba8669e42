//go:build long && unix

package upgrade

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// releases has the commit of each release, oldest first.
var releases = []string{
	"d6572e529bb8c9a3d5b4931493af3ea09c96039a",
}

const repository = "../.."

func TestMain(m *testing.M) { site.Main(m) }

func TestLongUpgrade(t *testing.T) {
	next := build{holdfast: site.Program(t), device: compile(t, repository, "./test/upgrade/device")}
	for _, commit := range releases {
		t.Run(commit[:7], func(t *testing.T) {
			old := buildRelease(t, commit)
			t.Run("lists", func(t *testing.T) { listBesideOldBrokers(newFixture(t, old, next, sqliteURL)) })
			onBothStores(t, "versions", func(t *testing.T, store string) {
				versionsBesideOldProcesses(newFixture(t, old, next, store))
			})
			onBothStores(t, "stopped", func(t *testing.T, store string) {
				upgradeStopped(newFixture(t, old, next, store))
			})
			onBothStores(t, "brokers first", func(t *testing.T, store string) {
				upgradeRolling(newFixture(t, old, next, store), site.Broker, site.Heartbeat, site.Dedupe, site.Ingest)
			})
			onBothStores(t, "workers first", func(t *testing.T, store string) {
				upgradeRolling(newFixture(t, old, next, store), site.Ingest, site.Dedupe, site.Heartbeat, site.Broker)
			})
		})
	}
}

func TestLongAShallowCloneIsToldToFetchTheHistory(t *testing.T) {
	origin, err := filepath.Abs(repository)
	must(t, err)
	clone := t.TempDir()
	_, err = output(exec.Command("git", "clone", "--bare", "--depth", "1", "file://"+origin, clone))
	must(t, err)
	err = export(clone, releases[0], t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "git fetch --unshallow") {
		t.Errorf("got %v", err)
	}
}

func onBothStores(t *testing.T, name string, test func(t *testing.T, store string)) {
	t.Run(name+" on SQLite", func(t *testing.T) {
		t.Parallel()
		test(t, sqliteURL)
	})
	t.Run(name+" on MongoDB", func(t *testing.T) {
		t.Parallel()
		test(t, testenv.StartMongod(t).URL())
	})
}

// build has the paths of one version's programs.
type build struct{ holdfast, device string }

func buildRelease(t *testing.T, commit string) build {
	source := t.TempDir()
	must(t, export(repository, commit, source))
	must(t, os.CopyFS(filepath.Join(source, "upgrade-device"), os.DirFS("device")))
	return build{holdfast: compile(t, source, "./cmd/holdfast"), device: compile(t, source, "./upgrade-device")}
}

// export writes a commit's files into a folder.
func export(clone, commit, folder string) error {
	archive, err := output(exec.Command("git", "-C", clone, "archive", "--format=zip", commit))
	if err != nil {
		return fmt.Errorf("the test builds the release %.7s from git history, so it needs a whole clone; in a shallow one, run \"git fetch --unshallow\": %w", commit, err)
	}
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return err
	}
	return os.CopyFS(folder, files)
}

func compile(t *testing.T, source, mainPackage string) (program string) {
	program = filepath.Join(t.TempDir(), filepath.Base(mainPackage))
	_, err := output(exec.Command("go", "build", "-C", source, "-buildvcs=false", "-o", program, mainPackage))
	must(t, err)
	return program
}

// output runs a command, and puts its complaint into the error.
func output(cmd *exec.Cmd) ([]byte, error) {
	printed, err := cmd.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%s: %w\n%s%s", cmd, err, printed, failure.Stderr)
	}
	return printed, err
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

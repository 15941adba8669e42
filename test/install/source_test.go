//go:build long && unix

package install

import (
	"net/url"
	"path/filepath"
	"testing"
)

// publish makes a repository with one tagged commit of the working tree, and returns its URL.
func publish(t *testing.T) string {
	tree, err := filepath.Abs(checkout)
	must(t, err)
	s, repository := builder(t), t.TempDir()
	s.run("git", "init", "--quiet", "--bare", repository)
	s.env = append(s.env, "GIT_DIR="+repository, "GIT_WORK_TREE="+tree)
	s.run("git", "add", "--all")
	s.run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message", "Release")
	s.run("git", "tag", version)
	return fileURL(repository)
}

func fileURL(path string) string { return (&url.URL{Scheme: "file", Path: path}).String() }

func TestLongGoInstallFromAGitURL(t *testing.T) {
	s, bin := builder(t), t.TempDir()
	downloaded := filepath.Join(s.run("go", "env", "GOMODCACHE"), "cache", "download")
	s.run("go", "-C", clone(t), "mod", "download")
	s.env = append(s.env,
		"GOBIN="+bin, "GOSUMDB=off",
		// Holdfast comes by git, and its dependencies from what is downloaded already.
		"GONOPROXY="+module, "GOPROXY="+fileURL(downloaded), "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+publish(t)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
		// The made-up release must not stay in the developer's module cache.
		"GOMODCACHE="+t.TempDir(),
		// With the archive's settings, the two tests compile each dependency once.
		"GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
	)
	s.run("go", "install", module+"/cmd/holdfast@"+version)
	mainJob(t, filepath.Join(bin, "holdfast"))
}

// clone returns a fresh clone of the published repository.
func clone(t *testing.T) string {
	dir := t.TempDir()
	builder(t).run("git", "clone", "--quiet", publish(t), dir)
	return dir
}

package container

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/gofrs/flock"
	"github.com/testcontainers/testcontainers-go"
)

const (
	imageRepository = "holdfast-test"
	// goImageVariable is also the name of the Dockerfile's argument.
	goImageVariable = "GO_IMAGE"
	lockRetry       = 200 * time.Millisecond
)

// BuildImage builds Holdfast's image from the source of the version that the caller's module requires, and returns
// its name. It needs the go command. The build pulls Go's image, or the one that the variable GO_IMAGE
// names, and downloads and compiles Holdfast's dependencies, which takes minutes.
//
// The image is kept as holdfast-test, with a digest of the source as its tag, so later calls return at once. Calls
// from tests that run side by side wait for one build.
func BuildImage(ctx context.Context) (string, error) {
	image, err := buildImage(ctx)
	if err != nil {
		return "", fmt.Errorf("build holdfast's image: %w", err)
	}
	return image, nil
}

func buildImage(ctx context.Context) (string, error) {
	dir, err := findSource(ctx)
	if err != nil {
		return "", err
	}
	source, err := archiveSource(dir)
	if err != nil {
		return "", err
	}
	goImage := os.Getenv(goImageVariable)
	tag := fmt.Sprintf("%.8x", sha256.Sum256(append([]byte(goImage), source...)))
	docker, err := openDocker()
	if err != nil {
		return "", err
	}
	defer func() { _ = docker.Close() }() // it only ends idle connections

	lock := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("%s-%d.lock", imageRepository, os.Getuid())))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return "", fmt.Errorf("wait for another build: %w", err)
	}
	defer func() { _ = lock.Unlock() }() // the end of the process does the same

	image := imageRepository + ":" + tag
	if _, err := docker.Client().ImageInspect(ctx, image); !errdefs.IsNotFound(err) {
		return image, err
	}
	var log strings.Builder
	build := testcontainers.FromDockerfile{
		ContextArchive: bytes.NewReader(source), Dockerfile: dockerfile,
		Repo: imageRepository, Tag: tag, KeepImage: true, BuildLogWriter: &log,
	}
	if goImage != "" {
		build.BuildArgs = map[string]*string{goImageVariable: &goImage}
	}
	if _, err := docker.BuildImage(ctx, &testcontainers.ContainerRequest{FromDockerfile: build}); err != nil {
		return "", fmt.Errorf("%w\nits log ends with:\n%s", err, lastLines(log.String()))
	}
	return image, nil
}

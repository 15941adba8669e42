//go:build long

package failover

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	docker "github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
	"golang.org/x/sync/errgroup"
)

// find looks a service's container up afresh, since an upgrade replaces it.
func (s *stack) find(ctx context.Context, service string) (*testcontainers.DockerContainer, error) {
	labels := docker.Filters{}.Add("label",
		"com.docker.compose.project="+s.project, "com.docker.compose.service="+service, "com.docker.compose.oneoff=False")
	found, err := s.provider.Client().ContainerList(ctx, docker.ContainerListOptions{All: true, Filters: labels})
	if err != nil {
		return nil, err
	}
	if len(found.Items) != 1 {
		return nil, fmt.Errorf("%s has %d containers", service, len(found.Items))
	}
	return s.provider.ContainerFromType(ctx, found.Items[0])
}

func (s *stack) container(t *testing.T, service string) *testcontainers.DockerContainer {
	t.Helper()
	found, err := s.find(t.Context(), service)
	must(t, err)
	return found
}

func (s *stack) inspect(t *testing.T, service string) *container.InspectResponse {
	t.Helper()
	state, err := s.container(t, service).Inspect(t.Context())
	must(t, err)
	return state
}

// each acts on the services' containers at the same time.
func (s *stack) each(t *testing.T, names []string, act func(*testcontainers.DockerContainer) error) {
	t.Helper()
	var found []*testcontainers.DockerContainer
	for _, name := range names {
		found = append(found, s.container(t, name))
	}
	var acting errgroup.Group
	for _, c := range found {
		acting.Go(func() error { return act(c) })
	}
	must(t, acting.Wait())
}

// kill sends SIGKILL. Docker takes that for the operator's wish, and does not restart the container.
func (s *stack) kill(t *testing.T, names ...string) {
	t.Helper()
	s.each(t, names, func(c *testcontainers.DockerContainer) error {
		_, err := s.provider.Client().ContainerKill(t.Context(), c.ID, docker.ContainerKillOptions{})
		return err
	})
}

func (s *stack) stop(t *testing.T, names ...string) {
	t.Helper()
	s.each(t, names, func(c *testcontainers.DockerContainer) error { return c.Stop(t.Context(), nil) })
}

func (s *stack) start(t *testing.T, names ...string) {
	t.Helper()
	s.each(t, names, func(c *testcontainers.DockerContainer) error { return c.Start(t.Context()) })
}

// freeze leaves the service's connections open and silent, as a dead machine does.
func (s *stack) freeze(t *testing.T, service string) (thaw func()) {
	t.Helper()
	id := s.container(t, service).ID
	_, err := s.provider.Client().ContainerPause(t.Context(), id, docker.ContainerPauseOptions{})
	must(t, err)
	return func() {
		_, err := s.provider.Client().ContainerUnpause(t.Context(), id, docker.ContainerUnpauseOptions{})
		must(t, err)
	}
}

// cut takes a service off a network. Its peers are told nothing.
func (s *stack) cut(t *testing.T, service, from string) (mend func()) {
	t.Helper()
	id, name := s.container(t, service).ID, s.project+"_"+from
	_, err := s.provider.Client().NetworkDisconnect(t.Context(), name, docker.NetworkDisconnectOptions{Container: id})
	must(t, err)
	return func() {
		_, err := s.provider.Client().NetworkConnect(t.Context(), name,
			docker.NetworkConnectOptions{Container: id, EndpointConfig: &network.EndpointSettings{Aliases: []string{service}}})
		must(t, err)
	}
}

// probe runs a service's health check now. Docker's own verdict can be 15 s old.
func (s *stack) probe(t *testing.T, service string) error {
	t.Helper()
	status, output, err := s.container(t, service).Exec(t.Context(), s.inspect(t, service).Config.Healthcheck.Test[1:], tcexec.Multiplexed())
	if err != nil || status == 0 {
		return err
	}
	cause, _ := io.ReadAll(output)
	return fmt.Errorf("%s is not healthy: %s", service, cause)
}

func (s *stack) awaitHealthy(t *testing.T) {
	t.Helper()
	for _, service := range services {
		eventually(t, func() error { return s.probe(t, service) })
	}
}

// files returns the contents of each file below a folder of a container, by its path from there.
func (s *stack) files(t *testing.T, service, folder string) map[string][]byte {
	t.Helper()
	archive, err := s.provider.Client().CopyFromContainer(t.Context(), s.container(t, service).ID, docker.CopyFromContainerOptions{SourcePath: folder + "/."})
	must(t, err)
	defer func() { _ = archive.Content.Close() }()
	files, entries := map[string][]byte{}, tar.NewReader(archive.Content)
	for {
		entry, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		if entry.Typeflag == tar.TypeReg {
			files[path.Clean(entry.Name)], err = io.ReadAll(entries)
			must(t, err)
		}
	}
}

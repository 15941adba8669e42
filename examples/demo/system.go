package main

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
)

//go:embed overlay.yaml
var overlay []byte

// system is an installation in a temporary folder, with its processes and clients.
type system struct {
	dir, program string
	// brokers are the URLs of a and b.
	brokers   []string
	processes map[string]*process
	clients   []*participant
	// fail ends the demo.
	fail context.CancelCauseFunc
}

type process struct {
	pid   int
	kill  context.CancelFunc
	ended chan struct{}
}

func (s *system) build(ctx context.Context) error {
	s.program = filepath.Join(s.dir, "holdfast")
	if runtime.GOOS == "windows" {
		s.program += ".exe"
	}
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", s.program, "github.com/holdfast-mqtt/holdfast/cmd/holdfast")
	build.Env = append(os.Environ(), "GOTMPDIR="+s.dir) // an interrupted build leaves its files behind
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build holdfast; run the demo in its repository, or name a binary with -holdfast: %w\n%s", err, output)
	}
	return nil
}

func setUp(ctx context.Context, s *system) error {
	offset, err := freeOffset()
	if err != nil {
		return err
	}
	s.brokers = []string{fmt.Sprint("mqtts://127.0.0.1:", 8883+offset), fmt.Sprint("mqtts://127.0.0.1:", 8884+offset)}
	if err := os.WriteFile(filepath.Join(s.dir, "overlay.yaml"), overlay, 0o600); err != nil {
		return err
	}
	if _, err := s.run(ctx, "init", "--port-offset", strconv.Itoa(offset)); err != nil {
		return err
	}
	for _, name := range []string{"broker a", "broker b", "ingest 1", "dedupe 1", "heartbeat 1"} {
		if err := s.start(ctx, name); err != nil {
			return err
		}
	}
	if err := s.awaitStatus(ctx, "every role to be ready", func(r status) bool { return r.State == "ok" }); err != nil {
		return err
	}
	say("%d processes run: two brokers, ingest, dedupe and heartbeat. The store is SQLite.", len(s.processes))
	say("Broker a is at %s, and b at %s.", s.brokers[0], s.brokers[1])
	return nil
}

// freeOffset returns an offset that moves the default ports to free ones between 10000 and 12000.
// Outgoing connections use higher ports, so none takes the port of a killed broker.
func freeOffset() (offset int, err error) {
	for range 100 {
		offset, err = 1200+rand.IntN(900), nil
		for _, port := range []int{8883, 8884, 9883, 9884} {
			listener, taken := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port+offset))
			err = errors.Join(err, taken)
			if taken == nil {
				_ = listener.Close()
			}
		}
		if err == nil {
			return offset, nil
		}
	}
	return 0, fmt.Errorf("found no free loopback ports: %w", err)
}

// command leaves out the user's HOLDFAST_* variables, which could point at a real installation.
func (s *system) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.program, slices.Concat(args, []string{"--dir", s.dir, "--config", filepath.Join(s.dir, "overlay.yaml")})...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HOLDFAST_") })
	return cmd
}

func (s *system) run(ctx context.Context, args ...string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := s.command(ctx, args...)
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("holdfast %s: %w\n%s", strings.Join(args, " "), err, &complaints)
	}
	return output, nil
}

// list reads a command's lines of JSON.
func list[Row any](ctx context.Context, s *system, args ...string) ([]Row, error) {
	output, err := s.run(ctx, append(args, "--json")...)
	var rows []Row
	for lines := json.NewDecoder(bytes.NewReader(output)); err == nil && lines.More(); {
		rows = append(rows, *new(Row))
		err = lines.Decode(&rows[len(rows)-1])
	}
	return rows, err
}

// poll waits for a state that nothing announces.
func poll(ctx context.Context, what string, reached func() (bool, error)) error {
	for {
		done, err := reached()
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if done {
			return nil
		}
		time.Sleep(100 * time.Millisecond)
		if ctx.Err() != nil {
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(ctx))
		}
	}
}

// status is a part of "holdfast status --json".
type status struct {
	State  string
	Routes []route
	Store  struct{ Inbox int }
}

type route struct {
	Name    string
	Broker  string
	Backlog int
}

func (s *system) awaitStatus(ctx context.Context, what string, reached func(status) bool) error {
	return poll(ctx, what, func() (bool, error) {
		reports, err := list[status](ctx, s, "status")
		return err == nil && slices.ContainsFunc(reports, reached), err
	})
}

// start runs a process, such as "broker a", until kill. If it ends before, the demo fails with its log.
func (s *system) start(ctx context.Context, name string) error {
	role, instance, _ := strings.Cut(name, " ")
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	var log bytes.Buffer
	cmd := s.command(alive, role, "--name", instance)
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		kill()
		return err
	}
	p := &process{pid: cmd.Process.Pid, kill: kill, ended: make(chan struct{})}
	s.processes[name] = p
	go func() {
		defer close(p.ended)
		_ = cmd.Wait()
		if alive.Err() == nil {
			s.fail(fmt.Errorf("%s ended by itself, with %s:\n%s", name, cmd.ProcessState, &log))
		}
	}()
	return nil
}

// kill sends SIGKILL, and waits for the end.
func (s *system) kill(name string) (pid int) {
	p := s.processes[name]
	delete(s.processes, name)
	p.kill()
	<-p.ended
	return p.pid
}

func (s *system) remove() error {
	for name := range s.processes {
		s.kill(name)
	}
	return os.RemoveAll(s.dir)
}

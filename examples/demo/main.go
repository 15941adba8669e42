// Demo starts a Holdfast of its own and walks through what it does. It checks every step, and exits
// with 1 if one goes wrong. It uses only the holdfast command and the device library.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// stepLimit is reached only by a step that has gone wrong.
const stepLimit = time.Minute

func main() {
	program := flag.String("holdfast", "", "the `PATH` of a holdfast binary; by default one is built from this module")
	flag.Parse()
	if flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "demo: unexpected argument %q\n", flag.Arg(0))
		os.Exit(2)
	}
	// The signals stay caught to the end, so that a second Ctrl-C cannot cut the clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	if err := run(ctx, *program); err != nil {
		fmt.Fprintln(os.Stderr, "\ndemo:", err)
		os.Exit(1)
	}
}

func run(interrupted context.Context, program string) (err error) {
	ctx, fail := context.WithCancelCause(interrupted)
	defer fail(nil)
	dir, err := os.MkdirTemp("", "holdfast-demo-")
	if err != nil {
		return err
	}
	s := &system{dir: dir, program: program, fail: fail, processes: map[string]*process{}}
	defer func() {
		if err != nil && interrupted.Err() != nil {
			err = errors.New("interrupted")
		}
		err = errors.Join(err, s.remove())
	}()
	if program == "" {
		fmt.Println("Building holdfast.")
		if err := s.build(ctx); err != nil {
			return err
		}
	}

	began := time.Now()
	for _, step := range []struct {
		title string
		run   func(context.Context, *system) error
	}{
		{"Setting up", setUp},
		{"1. Broadcast", broadcast},
		{"2. Replay", replay},
		{"3. Latest value", latestValue},
		{"4. Queued work", queuedWork},
		{"5. A command follows its device", followingCommands},
		{"6. A broker dies", brokerDies},
	} {
		fmt.Printf("\n%s\n", step.title)
		limited, cancel := context.WithTimeoutCause(ctx, stepLimit, fmt.Errorf("not done after %s", stepLimit))
		err := step.run(limited, s)
		cancel()
		s.closeClients()
		if err != nil {
			return fmt.Errorf("%s: %w", step.title, err)
		}
	}
	fmt.Printf("\nEvery check passed, in %.1f s. For a system that stays, run \"holdfast up\".\n", time.Since(began).Seconds())
	return nil
}

func say(format string, args ...any) { fmt.Printf("   "+format+"\n", args...) }

package process

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// stopGrace is how long a program has to exit once its input has ended.
const stopGrace = 2 * time.Second

// Program gives batches to a program's standard input, and starts the program again when it has ended.
// Its methods are for one goroutine at a time.
type Program struct {
	command []string
	stderr  *os.File
	log     *slog.Logger
	// child is nil, or has answered an empty batch. isReady says whether that answer was done.
	child   *child
	isReady bool
}

// NewProgram starts nothing yet. The command is a program's name and its arguments.
func NewProgram(command []string, stderr *os.File, log *slog.Logger) *Program {
	return &Program{command: command, stderr: stderr, log: log}
}

// Start starts the program unless it runs, and waits for its answer to an empty batch. A program that
// answers later goes on running, and the next call asks it again.
func (p *Program) Start(ctx context.Context) error {
	p.forgetExited()
	asked, isNew := p.child, p.child == nil
	p.child, p.isReady = nil, false
	if isNew {
		var err error
		asked, err = startChild(p.command, p.stderr, p.log)
		if err != nil {
			return fmt.Errorf(`cannot start the program: %w; give an executable file after "--", or an interpreter and then its script`, err)
		}
	}
	a, err := asked.ask(ctx, nil)
	if err != nil {
		return fmt.Errorf(`%w; at its start it gets an empty batch, the line {"end":"TOKEN"}, and must print the line "done TOKEN" and flush its output`, err)
	}
	if a.verdict == failed {
		asked.stop(stopGrace)
		return withReason("the program answered failed to the empty batch that it gets at its start", a.reason)
	}
	p.child, p.isReady = asked, a.verdict == done
	if isNew {
		p.log.Info("the program has started", "pid", asked.cmd.Process.Pid)
	}
	return a.err()
}

func (p *Program) forgetExited() {
	if p.child != nil && p.child.hasExited() {
		p.log.Warn("the program has ended between two batches", "status", p.child.cmd.ProcessState.String())
		p.Close()
	}
}

// Handle is the group's handler.
func (p *Program) Handle(ctx context.Context, batch []store.Message) error {
	return sendLines(batch, func(lines []byte) error { return p.send(ctx, lines) })
}

func (p *Program) send(ctx context.Context, lines []byte) error {
	p.forgetExited()
	if p.child == nil || !p.isReady {
		if err := prepare(ctx, p.Start); err != nil {
			return err
		}
	}
	a, err := p.child.ask(ctx, lines)
	if err == nil {
		return a.err()
	}
	p.child = nil
	silence, _ := errors.AsType[*unanswered](err)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return notNow(err)
	case !silence.taken:
		return notNow(fmt.Errorf("%w; it must read batch after batch until its input ends", err))
	default:
		return err
	}
}

// Close ends the program and its children.
func (p *Program) Close() {
	if p.child != nil {
		p.child.stop(stopGrace)
		p.child = nil
	}
}

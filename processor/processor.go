package processor

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/mongo"
)

// Handler gives a batch of messages its effect. What it writes through the client of Options.State with ctx
// commits together with the batch's marks, if it returns nil. It must not end that transaction, or use ctx
// from several goroutines at once.
//
// An instance calls it for one batch at a time. It may get a message several times, since a transaction can be
// aborted, but only one of those commits. A device's messages come in the order of storing.
//
// After an error or a panic, the batch is split until the message at fault is alone, and that is set aside if
// it keeps failing. Wrap MongoDB's errors with %w, so that an outage or a conflict counts against no message.
type Handler func(ctx context.Context, batch []Message) error

// ErrNotNow is what a handler returns, or wraps, while something that it depends on is away. It gets the
// messages again after a pause, for as long as that lasts, and none is set aside.
var ErrNotNow = group.ErrNotNow

// Run is New and Processor.Run.
func Run(ctx context.Context, options Options, handler Handler) error {
	p, err := New(options, handler)
	if err != nil {
		return err
	}
	return p.Run(ctx)
}

// Processor is one instance of a group.
type Processor struct{ instance *group.Instance }

// New checks the options. It does not reach the database.
func New(options Options, handler Handler) (*Processor, error) {
	switch {
	case handler == nil:
		return nil, errors.New("a processor needs a handler")
	case options.Source == nil || options.State == nil:
		return nil, errors.New("a processor needs both Source, which is Holdfast's database, and State, a database of your own")
	case options.Source.Client() != options.State.Client():
		return nil, errors.New("a processor's Source and State are of different clients; take both from the one mongo.Client that the handler writes through, " +
			"and for results on another cluster, set NoTransaction")
	}
	commands := mongo.NewCommandInserter(options.Source)
	sender := sender{options.Group, commands, command.NewQueue(commands)}
	instance, err := group.New(group.Options{
		Backend:   mongo.NewGroupBackend(options.Group, options.Source, options.State),
		Selection: store.Selection{Tenants: options.Tenants, Topic: options.Topic},
		StartAt:   options.StartAt, StartAtEnd: options.StartAtEnd, NoTransaction: options.NoTransaction,
		MaxBatch: options.MaxBatch, Timeout: options.Timeout, KeepMarks: options.KeepMarks, Logger: options.Logger,
	}, func(ctx context.Context, stored []store.Message) error {
		batch := make([]Message, len(stored))
		for i := range stored {
			batch[i] = Message(group.Public(&stored[i]))
		}
		return sender.call(ctx, handler, batch)
	})
	if err != nil {
		return nil, err
	}
	return &Processor{instance}, nil
}

// Run works until ctx ends. The handler's context ends 5 s later. Once the handler has returned, Run hands its share
// to the other instances, and returns nil. It waits out an outage of the database. An error is something that needs a person, such as a missing
// privilege, and says how to mend it. Run can be called once.
func (p *Processor) Run(ctx context.Context) error { return p.instance.Run(ctx) }

// Status describes one instance. "holdfast processors" shows the whole group.
type Status struct {
	// Partitions counts those of the group's 64 that this instance works on.
	Partitions int
	// Lag is how long the next of its messages has waited, or 0 if there is none.
	Lag time.Duration
	// TotalHandled counts the messages that have taken effect, and TotalSkipped those that had already, or were
	// purged. TotalFailures counts the handler's errors, and TotalSetAside the messages given up on.
	TotalHandled, TotalSkipped, TotalFailures, TotalSetAside uint64
	// Err is why the instance makes no progress, or nil.
	Err error
}

// Status may be called at any time, from any goroutine.
func (p *Processor) Status() Status { return Status(p.instance.Status()) }

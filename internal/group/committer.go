package group

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// Batches grow from this size while the handler is quick, so that a slow one does not begin with a time-out.
	firstBatchSize = 32
	// maxAborts is how often in a row a transaction may end unexplained before the handler is blamed.
	maxAborts = 3
)

var errUnsteady = errors.New("the database was away, or this process stood still, while the handler ran")

// committer gives one batch at a time its effect and its marks.
type committer struct {
	*shared
	handler Handler
	window  *window
	// size is the most messages for the handler's next call.
	size int
	// expectsMarks saves a failed transaction for each batch while messages come a second time, and a look-up
	// for each while they do not.
	expectsMarks bool
	aborts       int
}

// intake is how many messages to settle next. Those that are marked cost the handler nothing.
func (c *committer) intake() int {
	if c.expectsMarks {
		return max(c.size, DefaultMaxBatch)
	}
	return c.size
}

// settle finishes what it can of a batch, and records a failure of the handler. It returns the errors that
// count against no message.
func (c *committer) settle(ctx context.Context, held *lease, batch []*item) error {
	batch, err := c.screen(ctx, held, batch)
	if err != nil || len(batch) == 0 || !c.mayWork(held) {
		return err
	}
	// What needs no handler goes first and by itself, so that no failure of the handler can undo it.
	if decided := filterItems(batch, func(i *item) bool { return i.history.reason != "" || i.isHandled }); len(decided) > 0 {
		return c.commit(ctx, held, decided, nil)
	}
	batch = batch[:min(len(batch), c.size)]
	started := time.Now()
	if c.NoTransaction {
		err = c.handleAndMark(ctx, held, batch)
	} else {
		err = c.commit(ctx, held, batch, func(ctx context.Context) error { return c.call(ctx, batch) })
	}
	return c.judge(ctx, batch, err, started)
}

// screen finishes the messages that must not reach the handler, and returns the others.
func (c *committer) screen(ctx context.Context, held *lease, batch []*item) ([]*item, error) {
	floor := held.record.Floor
	firstKept := FirstMark(floor)
	isOld := func(i *item) bool { return i.mark < firstKept }
	isMarked := map[Mark]bool{}
	if c.NoTransaction || c.expectsMarks || slices.ContainsFunc(batch, isOld) {
		found, err := c.Backend.FindMarks(ctx, held.record.Marks, workOf(batch).Marks)
		if err != nil {
			return nil, err
		}
		for _, mark := range found {
			isMarked[mark] = true
		}
		c.expectsMarks = len(found) > 0
	}
	for _, i := range batch {
		isNew := i.entry == nil
		// The floor only rises to a time before which the group has handled all that was stored.
		wasHandled := isNew && (isMarked[i.mark] || i.Fault == "" && i.StoredAt.Before(floor))
		switch {
		case wasHandled, held.purges.Covers(i.subject()):
			c.window.finish(i)
			c.status.skipped.Add(1)
		case i.Fault != "":
			i.history.reason = shorten(i.Fault, maxErrorRunes) // also on a retry, since the repaired document comes by itself
		case isNew && i.hasUsedKey:
			i.history.reason, i.isDoubtful = usedKey, true
		case isNew && isOld(i) && !i.isHandled:
			i.history.reason, i.isDoubtful = belowFloor, true
		}
	}
	return filterItems(batch, func(i *item) bool { return !i.isDone }), nil
}

func filterItems(batch []*item, keep func(*item) bool) []*item {
	return slices.DeleteFunc(slices.Clone(batch), func(i *item) bool { return !keep(i) })
}

func workOf(batch []*item) Work {
	work := Work{Marks: make([]Mark, 0, len(batch))}
	for _, i := range batch {
		if i.entry == nil {
			work.Marks = append(work.Marks, i.mark)
		} else {
			work.Retried = append(work.Retried, i.mark)
		}
	}
	return work
}

func (c *committer) handleAndMark(ctx context.Context, held *lease, batch []*item) error {
	if err := c.call(ctx, batch); err != nil {
		return c.Backend.Blame(ctx, err)
	}
	for _, i := range batch {
		i.isHandled = true
	}
	return c.commit(ctx, held, batch, nil)
}

func (c *committer) commit(ctx context.Context, held *lease, batch []*item, effect func(context.Context) error) error {
	work := workOf(batch)
	for _, i := range batch {
		if i.history.reason != "" {
			work.SetAside = append(work.SetAside, i.setAside())
		}
	}
	err := c.Backend.Commit(ctx, held.record.Marks, work, effect)
	if errors.Is(err, ErrMarked) {
		c.expectsMarks = true
		// An entry may have been retried or dismissed elsewhere. Those that are still due are read again.
		for _, i := range filterItems(batch, func(i *item) bool { return i.entry != nil }) {
			c.window.finish(i)
		}
	}
	if err != nil {
		return err
	}
	for _, i := range batch {
		c.window.finish(i)
		if i.history.reason == "" {
			delete(c.window.suspects, i.device)
		}
	}
	for _, entry := range work.SetAside {
		note := entry.Note
		c.Logger.Error("a message is set aside", "key", note.Key, "tenant", note.Tenant, "topic", note.Topic, "error", note.Error)
	}
	c.status.setAside.Add(uint64(len(work.SetAside)))
	c.status.handled.Add(uint64(len(batch) - len(work.SetAside)))
	return nil
}

// call runs the handler, and sizes the next batch by the time that it took.
func (c *committer) call(ctx context.Context, batch []*item) (err error) {
	messages := make([]store.Message, len(batch))
	for n, i := range batch {
		messages[n] = i.Message
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	c.leases.expectReturn(time.Now().Add(c.Timeout + c.timing.lease/2))
	defer c.leases.expectReturn(time.Time{})
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			c.Logger.Error("the handler panicked", "error", shorten(err.Error(), maxErrorRunes), "stack", string(debug.Stack()))
		}
	}()
	started := time.Now()
	err = c.handler(ctx, messages)
	if err == nil {
		c.resize(len(batch), time.Since(started))
	} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		c.size = max(1, min(c.size, len(batch)/10))
	}
	return err
}

// resize aims at a tenth of the time-out for a batch. Short transactions also conflict less.
func (c *committer) resize(count int, took time.Duration) {
	fitting := int(time.Duration(count) * (c.Timeout / 10) / max(took, time.Microsecond))
	if count == c.size || fitting < count {
		c.size = max(1, min(fitting, 2*c.size, c.MaxBatch))
	}
}

// judge blames a batch for the errors that one of its messages may have caused, and returns the others.
func (c *committer) judge(ctx context.Context, batch []*item, err error, started time.Time) error {
	c.aborts++
	if !errors.Is(err, ErrAborted) {
		c.aborts = 0
	} else if c.aborts >= maxAborts {
		c.aborts, err = 0, Failure{err}
	}
	failure, isFailure := errors.AsType[Failure](err)
	switch {
	case !isFailure:
		return err
	case errors.Is(err, ErrNotNow), ctx.Err() != nil:
		return fmt.Errorf("the handler says: %s", shorten(err.Error(), maxErrorRunes))
	case !c.leases.isSteadySince(started):
		return fmt.Errorf("%w, and it failed: %s", errUnsteady, shorten(err.Error(), maxErrorRunes))
	}
	c.status.failures.Add(1)
	c.Logger.Warn("the handler failed, and its messages are tried again", "messages", len(batch), "error", shorten(err.Error(), maxErrorRunes))
	c.window.blame(batch, failure.Err, started, c.timing)
	return nil
}

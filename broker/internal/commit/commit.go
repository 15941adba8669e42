// Package commit makes the hub's rounds durable. It is the one place where the broker's promise is
// put in order: first the journal, then the replies.
package commit

import (
	"cmp"
	"errors"

	"github.com/holdfast-mqtt/holdfast/broker/internal/drops"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
)

// Pipeline syncs one round and sends its replies while the hub goes on with the next. It is for the hub's goroutine.
// After an error nothing more is sent, and the broker has to stop.
type Pipeline struct {
	hub     *hub.Hub
	journal *journal.Journal
	ledger  *drops.Ledger

	// replies are those of the round that is under way, if isBusy. Its outcome comes through finished.
	isBusy   bool
	replies  []hub.AddressedReply
	finished chan error
	failed   chan struct{}
}

// NewPipeline takes a nil ledger if the rounds handle no client's publish.
func NewPipeline(h *hub.Hub, j *journal.Journal, ledger *drops.Ledger) *Pipeline {
	return &Pipeline{hub: h, journal: j, ledger: ledger, finished: make(chan error, 1), failed: make(chan struct{})}
}

// Commit ends the hub's round, waits for the one before, and writes the changes. If there is a reply, or if sync is
// set, another goroutine then waits for the disk, sends the replies, and calls onCommitted. Any other round calls it at once.
func (p *Pipeline) Commit(sync bool, onCommitted func()) error {
	round, err := p.hub.End()
	// Pebble panics at a write that follows a failed one, so none may start before the last is known to be good.
	if err := cmp.Or(p.Wait(), err); err != nil {
		return err
	}
	needsSync := sync || len(round.Replies) > 0
	awaitSync, err := p.write(round, needsSync)
	if err != nil {
		p.hub.Fail(err)
		return err
	}
	if !needsSync {
		p.hub.Recycle(round.Replies)
		onCommitted()
		return nil
	}
	p.isBusy, p.replies = true, round.Replies
	go func() { p.finished <- p.finish(awaitSync, round.Replies, onCommitted) }()
	return nil
}

// write puts the ledger's changes into the same batch where a reply acknowledges a refused message. That is rare, and
// is synced at once.
func (p *Pipeline) write(round hub.Round, needsSync bool) (awaitSync func() error, err error) {
	nothing := func() error { return nil }
	switch {
	case round.NeedsLedger && p.ledger == nil:
		return nil, errors.New("a refusal cannot be acknowledged without the ledger")
	case round.NeedsLedger:
		return nothing, p.ledger.SaveWith(p.journal, round.Batch)
	case needsSync:
		return p.journal.StartWrite(round.Batch)
	default:
		return nothing, p.journal.Write(round.Batch, false)
	}
}

func (p *Pipeline) finish(awaitSync func() error, replies []hub.AddressedReply, onCommitted func()) error {
	if err := awaitSync(); err != nil {
		close(p.failed)
		return err
	}
	send(replies)
	onCommitted()
	return nil
}

// Failed is closed once a sync has failed. Wait then returns the cause.
func (p *Pipeline) Failed() <-chan struct{} { return p.failed }

// IsBusy reports whether Wait would have to.
func (p *Pipeline) IsBusy() bool { return p.isBusy && len(p.finished) == 0 }

// Wait returns once the replies of every round so far have been sent.
func (p *Pipeline) Wait() error {
	if !p.isBusy {
		return nil
	}
	err := <-p.finished
	p.hub.Recycle(p.replies)
	p.isBusy, p.replies = false, nil
	if err != nil {
		p.hub.Fail(err)
	}
	return err
}

// CommitAndWait is for a round that no other is to overlap.
func (p *Pipeline) CommitAndWait(sync bool) error {
	if err := p.Commit(sync, func() {}); err != nil {
		return err
	}
	return p.Wait()
}

// Last commits the hub's last round, and then closes every connection. No other pipeline may be busy.
func Last(h *hub.Hub, j *journal.Journal) error {
	if err := NewPipeline(h, j, nil).CommitAndWait(true); err != nil {
		return err
	}
	send(h.Shutdown())
	return nil
}

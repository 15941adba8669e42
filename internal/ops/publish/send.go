package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
)

// send reports whether it got to the end of the input.
func (p publisher) send(ctx context.Context, pieces <-chan piece, submissions chan<- submission) bool {
	for ctx.Err() == nil {
		select {
		case first, more := <-pieces:
			if !more {
				return true
			}
			batch := []submission{{piece: first}}
			for len(batch) < batchSize && len(pieces) > 0 {
				batch = append(batch, submission{piece: <-pieces})
			}
			p.submit(ctx, batch)
			for _, s := range batch {
				submissions <- s
			}
		case <-ctx.Done():
		}
	}
	return false
}

// submit gives each submission a receipt or an error.
func (p publisher) submit(ctx context.Context, batch []submission) {
	var messages []client.Message
	var owners []*submission
	for i := range batch {
		s := &batch[i]
		if s.err != nil {
			continue
		}
		var body []byte
		body, s.err = document.FromJSON(s.json)
		if s.err == nil {
			messages = append(messages, client.Message{Topic: p.Topic, Body: body, ID: p.ID, Gzip: p.Gzip})
			owners = append(owners, s)
		}
		if created, isEarly := traffic.EarlyCreated(body); isEarly {
			s.earlyCreated = created
		}
		s.json = nil
	}
	receipts, err := p.client.PublishBatch(ctx, messages)
	for i, s := range owners {
		if err == nil {
			s.receipt = receipts[i]
		} else {
			// One bad message fails a whole batch, so each gets its own verdict.
			s.receipt, s.err = p.client.Publish(ctx, messages[i])
		}
	}
}

type tally struct {
	acknowledged, rejected, lastLine int
	// unheard counts the acknowledged messages that had no subscriber.
	unheard, firstUnheardLine int
}

// collect reports outcomes until submissions ends, or until the brokers have been silent too long.
func (p publisher) collect(submissions <-chan submission) (tally, error) {
	var t tally
	for s := range submissions {
		if _, unsuitable := errors.AsType[InputError](s.err); unsuitable {
			return t, s.err
		}
		if s.err == nil {
			s.err = p.await(s.receipt)
			if s.err != nil && !errors.Is(s.err, client.ErrGivenUp) {
				cause := p.client.Status().Err
				if cause == nil {
					cause = errors.New("the broker is connected but does not acknowledge")
				}
				return t, fmt.Errorf("no broker acknowledged line %d within %s: %w\nthat line and all after it are unconfirmed, with %d acknowledged before; start the brokers with \"holdfast up\", or see \"holdfast status\"",
					s.first, p.Timeout, cause, t.acknowledged)
			}
		}
		t.lastLine = s.last
		if s.err != nil {
			t.rejected++
			p.Rejected(fmt.Errorf("%s: %w", s.where(), s.err))
			continue
		}
		t.acknowledged++
		sent := Sent{ID: s.receipt.ID(), Topic: p.Mount + s.receipt.Topic(), Line: s.first, NoSubscribers: s.receipt.NoSubscribers(), EarlyCreated: s.earlyCreated}
		if sent.NoSubscribers {
			t.unheard++
			t.firstUnheardLine = cmp.Or(t.firstUnheardLine, sent.Line)
		}
		if err := p.Acknowledged(sent); err != nil {
			return t, fmt.Errorf("cannot print the ID of line %d, and all after it are unconfirmed: %w", s.first, err)
		}
	}
	return t, nil
}

func (p publisher) await(receipt *client.Receipt) error {
	ctx, cancel := context.WithTimeout(context.Background(), p.Timeout)
	defer cancel()
	err := receipt.Wait(ctx)
	if errors.Is(err, client.ErrGivenUp) {
		return errors.Join(err, p.client.Discard(receipt))
	}
	return err
}

package process

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

// maxQuotedRunes bounds a receiver's own words in an error or a log.
const maxQuotedRunes = 300

// notNow makes an error an outage, which counts against no message.
func notNow(cause error) error {
	if errors.Is(cause, group.ErrNotNow) {
		return cause
	}
	return fmt.Errorf("%w: %w", group.ErrNotNow, cause)
}

// printable makes a receiver's words one short line that a terminal does not act on.
func printable(text string) string {
	text = strings.TrimSpace(text)
	start := fmt.Sprintf("%.*s", maxQuotedRunes, text)
	if len(start) < len(text) {
		start += "..."
	}
	return table.Escape(start)
}

// withReason adds a receiver's words to what it did, if it gave any.
func withReason(what, reason string) error {
	reason = printable(reason)
	if reason == "" {
		return errors.New(what)
	}
	return errors.New(what + ": " + reason)
}

// prepare gets a receiver ready within a call of the handler. If that takes much of the call's time, the
// batch waits for the next call: a time-out would otherwise be blamed on its messages.
func prepare(ctx context.Context, getReady func(context.Context) error) error {
	began := time.Now()
	if err := getReady(ctx); err != nil {
		return notNow(err)
	}
	if deadline, limited := ctx.Deadline(); limited && time.Since(began) > deadline.Sub(began)/4 {
		return notNow(errors.New("the answer to an empty batch took much of this batch's time, so the messages follow in a moment; nothing needs doing unless this repeats, and then raise --timeout"))
	}
	return nil
}

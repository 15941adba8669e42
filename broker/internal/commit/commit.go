// Package commit makes the hub's rounds durable. It is the one place where the broker's promise is
// put in order: first the journal, then the replies.
package commit

import (
	"errors"

	"github.com/holdfast-mqtt/holdfast/broker/internal/drops"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
)

// Round is RoundWithLedger for a round that has handled no client's publish, such as the first and the last.
func Round(h *hub.Hub, j *journal.Journal, sync bool) error { return RoundWithLedger(h, j, nil, sync) }

// RoundWithLedger ends the hub's round, writes its changes and then sends its replies. It waits for the disk if
// there is a reply, or if sync is set. Where a reply acknowledges a refused message, the ledger's changes go
// into the same write. After an error nothing was sent, and the broker has to stop.
func RoundWithLedger(h *hub.Hub, j *journal.Journal, ledger *drops.Ledger, sync bool) error {
	round, err := h.End()
	if err != nil {
		return err
	}
	switch {
	case !round.NeedsLedger:
		err = j.Write(round.Batch, sync || len(round.Replies) > 0)
	case ledger == nil:
		err = errors.New("a refusal cannot be acknowledged without the ledger")
	default:
		err = ledger.SaveWith(j, round.Batch)
	}
	if err != nil {
		h.Fail(err)
		return err
	}
	send(round.Replies)
	h.Recycle(round.Replies)
	return nil
}

// Last commits the hub's last round, and then closes every connection.
func Last(h *hub.Hub, j *journal.Journal) error {
	if err := Round(h, j, true); err != nil {
		return err
	}
	send(h.Shutdown())
	return nil
}

func send(replies []hub.AddressedReply) {
	for _, r := range replies {
		r.To.Send(r.Reply)
	}
}

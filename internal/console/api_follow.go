package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// followInterval is the time between two events. One without messages says that all is well.
	followInterval = time.Second
	// followLead is how far back a live view starts, so that it misses nothing that came while it was opened.
	followLead = time.Minute
	// probeTimeout is how long the database may be silent before a live view ends.
	probeTimeout = 5 * time.Second
)

// followEvent has what was stored since the event before it, the latest first.
type followEvent struct {
	Items []shown[listing.Message] `json:"items"`
	// Skipped counts the older ones that the limit left out.
	Skipped int `json:"skipped"`
	// Error ends the stream.
	Error string `json:"error,omitempty"`
}

// arrivals keeps the latest messages between two events, so that a flood costs no memory.
type arrivals struct {
	limit int

	mutex   sync.Mutex
	latest  []store.Message
	skipped int
}

func (a *arrivals) add(m store.Message) error {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	m.Body = nil
	a.latest = append(a.latest, m)
	if len(a.latest) > a.limit {
		a.latest[0] = store.Message{}
		a.latest = a.latest[1:]
		a.skipped++
	}
	return nil
}

func (a *arrivals) event() followEvent {
	a.mutex.Lock()
	latest, event := a.latest, followEvent{Items: []shown[listing.Message]{}, Skipped: a.skipped}
	a.latest, a.skipped = nil, 0
	a.mutex.Unlock()
	for _, m := range slices.Backward(latest) {
		event.Items = append(event.Items, showMessage(m))
	}
	return event
}

// follow sends server-sent events.
func (a *messagesAPI) follow(ctx context.Context, f *filters, out *outflow) error {
	query := a.query(ctx, f)
	query.Limit = f.limit()
	if !query.Until.IsZero() {
		f.blame("until", errors.New("a live view has no end; leave it out"))
	}
	if err := f.check(); err != nil {
		return err
	}
	query.Since = cmp.Or(query.Since, f.now().Add(-followLead))
	out.header.Set("Content-Type", "text/event-stream")
	arrived := &arrivals{limit: query.Limit}
	following, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	running.Go(func() { stop(a.store.Follow(following, query, arrived.add)) })
	for store.Sleep(following, followInterval) {
		// The store waits out an outage in silence, and the view would then look live.
		if err := a.probe(following); err != nil {
			stop(err)
		} else if err := sendEvent(out, arrived.event()); err != nil {
			return err
		}
	}
	err := f.who.mayKnow(fromSearch(ctx, context.Cause(following), ""))
	if !out.began {
		return err
	}
	last := arrived.event()
	last.Error = err.Error()
	return sendEvent(out, last)
}

func (a *messagesAPI) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := a.store.Places(ctx)
	return err
}

func sendEvent(out *outflow, event followEvent) error {
	line := bytes.NewBufferString("data: ")
	if err := table.WriteJSON(line, event); err != nil {
		return err
	}
	line.WriteByte('\n')
	_, err := line.WriteTo(out)
	return err
}

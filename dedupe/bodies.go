package dedupe

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// bodiesAtOnce keeps each write short, so that live traffic goes on between them.
const bodiesAtOnce = 500

// BodyStore is what AddBodies needs of a store.
type BodyStore interface {
	rules.BodyEncoder
	store.BodyAdder
	Check(ctx context.Context) error
	Places(ctx context.Context) (store.Places, error)
	Messages(ctx context.Context, query store.Query, visit func(store.Message) error) error
}

// Decoded counts what AddBodies has done.
type Decoded struct {
	// Seen are all the selected messages. Added have got a body, and Omitted should have one and cannot.
	Seen, Added, Omitted int
}

// AddBodies gives a body to each selected message that has none, and would get one under today's routes. It
// changes nothing else, and can be interrupted, repeated, and run beside workers. The counts hold also with an error.
func AddBodies(ctx context.Context, s BodyStore, routes map[string]config.Route, query store.Query, progress func(Decoded)) (Decoded, error) {
	if err := s.Check(ctx); err != nil {
		return Decoded{}, err
	}
	if query.Until.IsZero() {
		// Live traffic must not make it endless. The margin is for a worker that has yet to take up the setting.
		query.Until = time.Now().Add(5 * time.Second)
	}
	b := bodyAdder{store: s, reader: rules.Reader{Routes: routes, EncodeBody: s.EncodeBody}}
	err := s.Messages(ctx, query, func(m store.Message) error {
		b.take(m)
		progress(b.counts)
		if len(b.pending) < bodiesAtOnce && b.bytes < maxPendingBodies {
			return nil
		}
		return b.flush(ctx)
	})
	if err == nil {
		err = b.flush(ctx)
	}
	return b.counts, err
}

type bodyAdder struct {
	store    BodyStore
	reader   rules.Reader
	reserves reserves
	pending  []store.Message
	bytes    int
	counts   Decoded
}

func (b *bodyAdder) take(m store.Message) {
	b.counts.Seen++
	if m.Body != nil {
		return
	}
	b.reader.Reserve = func(tenant string, size int) bool { return b.reserves.take(tenant, size, m.ReceivedAt) }
	was := m.BodyOmitted
	if !b.reader.AddBody(&m) {
		return
	}
	if m.EncodedBody == nil {
		b.counts.Omitted++
	}
	if m.EncodedBody != nil || m.BodyOmitted != was {
		b.pending = append(b.pending, m)
		b.bytes += len(m.Payload) + len(m.EncodedBody)
	}
}

func (b *bodyAdder) flush(ctx context.Context) error {
	places, err := b.store.Places(ctx)
	if err != nil {
		return err
	}
	byPlace := map[store.Place][]store.Message{}
	for _, m := range b.pending {
		for _, place := range places.Of(m.Tenant).All() {
			byPlace[place] = append(byPlace[place], m)
		}
	}
	b.pending, b.bytes = nil, 0
	for place, messages := range byPlace {
		added, err := b.store.AddBodies(ctx, place, messages)
		b.counts.Added += added
		if err != nil {
			return store.At(place, err)
		}
	}
	return nil
}

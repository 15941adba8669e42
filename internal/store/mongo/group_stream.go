package mongo

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// mostAhead is how far a message may overtake those of a stream that has not answered yet. A tenant's switch
// leaves 10 s between its messages in the two places, so they stay in order, and no stream waits for an idle one.
const mostAhead = oplogTime(5 << 32)

var errPlacesChanged = errors.New("the places have changed")

// lane is what one stream has delivered and the reader has not emitted.
type lane struct {
	events []streamEvent
	// reached is a time before which the stream has no further event.
	reached oplogTime
	// room has a token while the lane can take a page.
	room chan struct{}
}

func newLane(start oplogTime) *lane {
	l := &lane{reached: start, room: make(chan struct{}, 1)}
	l.room <- struct{}{}
	return l
}

func (l *lane) front() oplogTime {
	if len(l.events) > 0 {
		return l.events[0].at
	}
	return l.reached
}

// page is one answer of a stream.
type page struct {
	lane    *lane
	events  []streamEvent
	reached oplogTime
}

// stream emits the inserts of all places from a time of the oplog. It returns nil if the places have changed.
// The position is one time for all of them, so a new place needs none of its own.
func (s *groupSource) stream(ctx context.Context, query group.Query, places []store.Place, start, asOf oplogTime, emit emitFunc) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	pages := make(chan page)
	var lanes []*lane
	addLane := func(from oplogTime, read func(deliver func([]streamEvent, oplogTime)) error) {
		l := newLane(from)
		lanes = append(lanes, l)
		running.Go(func() {
			stop(read(func(events []streamEvent, reached oplogTime) { send(ctx, pages, page{l, events, reached}) }))
		})
	}
	for _, f := range s.feeds(places, query) {
		addLane(start, func(deliver func([]streamEvent, oplogTime)) error { return f.read(ctx, start, deliver) })
	}
	// The record of places is a lane with no events. It keeps the position from passing the first message of a new place.
	addLane(max(start, asOf), func(deliver func([]streamEvent, oplogTime)) error {
		return s.watchPlaces(ctx, query.Selection, places, deliver)
	})
	var round []group.Stored
	for {
		select {
		case p := <-pages:
			p.lane.events, p.lane.reached = p.events, max(p.lane.reached, p.reached)
			p.lane.makeRoomIfEmpty()
			var position group.Position
			round, position = mergeLanes(lanes, round[:0])
			if err := emit(round, position); err != nil {
				return err
			}
		case <-ctx.Done():
			if errors.Is(context.Cause(ctx), errPlacesChanged) {
				return nil
			}
			return context.Cause(ctx)
		}
	}
}

func send(ctx context.Context, pages chan<- page, p page) {
	select {
	case <-p.lane.room:
	case <-ctx.Done():
		return
	}
	select {
	case pages <- p:
	case <-ctx.Done():
	}
}

func (l *lane) makeRoomIfEmpty() {
	if len(l.events) == 0 {
		l.room <- struct{}{}
	}
}

// mergeLanes appends the events that may be emitted, in the order of the oplog, and returns the position after them.
func mergeLanes(lanes []*lane, round []group.Stored) ([]group.Stored, group.Position) {
	for {
		var next *lane
		slowest := lanes[0].front()
		for _, l := range lanes {
			slowest = min(slowest, l.front())
			if len(l.events) > 0 && (next == nil || l.front() < next.front()) {
				next = l
			}
		}
		if next == nil || next.front() > slowest+mostAhead {
			return round, slowest.position()
		}
		round = append(round, next.events[0].message)
		next.events = next.events[1:]
		next.makeRoomIfEmpty()
	}
}

func (s *groupSource) watchPlaces(ctx context.Context, selection store.Selection, known []store.Place, deliver func([]streamEvent, oplogTime)) error {
	for store.Sleep(ctx, placesInterval) {
		places, asOf, err := s.places(ctx, selection)
		if err != nil {
			return err
		}
		if !slices.Equal(places, known) {
			return errPlacesChanged
		}
		deliver(nil, asOf)
	}
	return ctx.Err()
}

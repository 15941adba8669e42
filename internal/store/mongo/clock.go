package mongo

import (
	"context"
	"sync/atomic"
	"time"
)

const clockInterval = time.Minute

// clock tells the database's time from the local one.
type clock struct{ last atomic.Pointer[clockReading] }

type clockReading struct {
	at     time.Time
	offset time.Duration
}

// isFresh is false also once the local clock has been set, since the offset is then wrong by that step.
func (r *clockReading) isFresh(now time.Time) bool {
	if r == nil {
		return false
	}
	passed := now.Sub(r.at)
	stepped := now.Round(0).Sub(r.at.Round(0)) - passed
	return passed < clockInterval && stepped.Abs() < 100*time.Millisecond
}

// next takes in the server's time, which it gave between asked and answered. It keeps an offset that this does not
// disprove, and prefers none. So on one machine the time is the local one, and a slow answer does not make it jump.
func (r *clockReading) next(asked, answered, server time.Time) *clockReading {
	least, most := server.Sub(answered), server.Add(time.Millisecond).Sub(asked) // the server drops the rest of a millisecond
	next := &clockReading{at: answered}
	if r != nil {
		next.offset = r.offset
	}
	switch {
	case least <= next.offset && next.offset <= most:
	case least <= 0 && 0 <= most:
		next.offset = 0
	default:
		next.offset = least + (most-least)/2
	}
	return next
}

// Now implements store.CommandInserter.
func (s commands) Now(ctx context.Context) (time.Time, error) {
	reading := s.clock.last.Load()
	if !reading.isFresh(time.Now()) {
		err := s.calls.call(outsideTransaction(ctx), func(ctx context.Context, db *database) error {
			var hello struct {
				Time time.Time `bson:"localTime"`
			}
			asked := time.Now()
			if err := db.RunCommand(ctx, doc("hello", 1)).Decode(&hello); err != nil {
				return err
			}
			reading = reading.next(asked, time.Now(), hello.Time)
			return nil
		})
		if err != nil {
			return time.Time{}, err
		}
		s.clock.last.Store(reading)
	}
	return time.Now().Add(reading.offset), nil
}

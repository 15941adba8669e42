package hub

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/worktime"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// roundBytes of output or of records end a round early, so that a wide fan-out does not pile up in memory.
const roundBytes = 4 << 20

// env is what every part of a hub needs: the configuration in force, and the current round.
type env struct {
	Config

	shares *worktime.Shares
	// run is new at each start, and whenever commands are turned on.
	run presence.Run

	now   time.Time
	batch *journal.Batch
	// outputBytes and appendedBytes are what the round has produced so far.
	outputBytes   int
	appendedBytes int64
	// err is the first failure, which ends the hub.
	err        error
	lastSerial uint64

	// isOpening is set while Open restores the hub from the journal.
	isOpening bool
	// followsSalvage is set while Open does so for the first time after a salvage. A consumer that is
	// missing then is not new: it has lost its place, and must not skip what waited for it.
	followsSalvage bool

	// close ends a connection, hands its deliveries back and publishes its will. That may call into
	// the very part that asked for it, so a caller has its own state in order first.
	close func(*Conn, *wire.Error)
}

// nanos is the round's time, in the form that the journal keeps.
func (e *env) nanos() int64 { return e.now.UnixNano() }

// exactNanos is the time at this point of the round.
func (e *env) exactNanos() int64 {
	if e.Clock == nil {
		return e.nanos()
	}
	return e.Clock().UnixNano()
}

func (e *env) produced() int64 { return int64(e.outputBytes) + e.appendedBytes }

func (e *env) isRoundFull() bool { return e.outputBytes >= roundBytes || e.appendedBytes >= roundBytes }

// check reports whether a read of the journal has succeeded. Damage fails only that read, and the journal
// reports it. Any other failure ends the hub with this round.
func (e *env) check(err error) (ok bool) {
	if err != nil && e.err == nil && !journal.IsDamage(err) {
		e.err = err
	}
	return err == nil
}

// newSerial returns the number by which the journal knows a new session, group, log or consumer.
func (e *env) newSerial() uint64 {
	e.lastSerial++
	return e.lastSerial
}

// hasExpired reports whether the record's own Message Expiry Interval has passed.
func (e *env) hasExpired(r *journal.Record) bool {
	return r.Expires && e.nanos() > after(r.Arrived, r.Expiry)
}

func after(nanos int64, seconds uint32) int64 { return nanos + int64(seconds)*int64(time.Second) }

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

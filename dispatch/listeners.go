package dispatch

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// listenerTable is a worker's copy of one broker's listeners.
type listenerTable struct {
	run      presence.Run
	revision uint64
	// isWhole says that the copy has all that the broker had at its time asOf. It was received at receivedAt.
	isWhole    bool
	asOf       int64
	receivedAt time.Time

	byConnection map[uint64]handover.Listener
	// connected has the connections that are not gone.
	connected map[store.DeviceID][]uint64
	// gone has the others, the oldest first.
	gone []goneListener
}

type goneListener struct {
	connection uint64
	at         int64
}

func deviceOf(l *handover.Listener) store.DeviceID {
	return store.DeviceID{Tenant: l.Tenant, Name: l.Name}
}

// apply returns the devices that the changes are about.
func (t *listenerTable) apply(changes *handover.Changes) (devices []store.DeviceID) {
	if changes.Reset || changes.Run != t.run {
		*t = listenerTable{run: changes.Run, byConnection: map[uint64]handover.Listener{}, connected: map[store.DeviceID][]uint64{}}
	}
	for i := range changes.Listeners {
		l := &changes.Listeners[i]
		t.put(l, changes.Now)
		devices = append(devices, deviceOf(l))
	}
	for len(t.gone) > 0 && changes.Now-t.gone[0].at > int64(handover.GoneFor) {
		delete(t.byConnection, t.gone[0].connection)
		t.gone = t.gone[1:]
	}
	t.revision = changes.Revision
	if !changes.More {
		t.isWhole, t.asOf, t.receivedAt = true, changes.Now, time.Now()
	}
	return devices
}

func (t *listenerTable) put(l *handover.Listener, now int64) {
	t.byConnection[l.Connection] = *l
	device := deviceOf(l)
	connections := slices.DeleteFunc(t.connected[device], func(other uint64) bool { return other == l.Connection })
	if l.Gone {
		t.gone = append(t.gone, goneListener{l.Connection, now})
	} else {
		connections = append(connections, l.Connection)
	}
	t.connected[device] = connections
	if len(connections) == 0 {
		delete(t.connected, device)
	}
}

// now estimates the broker's clock. It is a little behind, and never ahead.
func (t *listenerTable) now() int64 { return t.asOf + int64(time.Since(t.receivedAt)) }

// outcomeOf says what has become of an attempt on this broker, as far as the copy can tell.
func (t *listenerTable) outcomeOf(attempt *store.Attempt) outcome {
	if t.run != "" && t.run != attempt.Run {
		return outcome{handover.Unanswered, "its broker has restarted"}
	}
	listener, known := t.byConnection[attempt.Connection]
	switch {
	case known && listener.Token == attempt.Token:
		return outcome{listener.Outcome, listener.Detail}
	case known && listener.Gone:
		return outcome{kind: handover.NotSent}
	case !t.isWhole || t.asOf <= attempt.NotAfter:
		return outcome{kind: handover.InFlight}
	case known:
		return outcome{kind: handover.NotSent}
	}
	return outcome{handover.Unanswered, "its connection ended while no dispatch worker followed it"}
}

// outcome is a handover.Outcome with its detail. InFlight also stands for one that is not known yet.
type outcome struct {
	kind   handover.Outcome
	detail string
}

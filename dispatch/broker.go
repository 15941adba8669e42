package dispatch

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// A broker is asked for its state at least every stateInterval, and every retryPause while it fails to answer.
	stateInterval = time.Second
	retryPause    = 100 * time.Millisecond
	stateTimeout  = 2 * time.Second
	watchTimeout  = handover.LongestWait + 3*time.Second
	// watchPause lets changes gather, so that a busy broker is not asked for each one.
	watchPause = 2 * time.Millisecond
)

// broker is what a worker knows of one broker.
type broker struct {
	Broker

	mutex     sync.Mutex
	listeners listenerTable
	// watchSilence is of the calls for listeners, and stateSilence of those for the state.
	watchSilence, stateSilence silence
	// state is the last answer, and heardAt when it came.
	state   handover.State
	heardAt time.Time
}

// watch keeps the copy of the listeners, and has the agenda look at each device whose listeners change.
func (b *broker) watch(ctx context.Context, leases *leases, due *agenda) {
	var pause time.Duration
	for running := true; running; running = store.Sleep(ctx, pause) {
		b.mutex.Lock()
		watch := handover.Watch{Run: b.listeners.run, Revision: b.listeners.revision, Terms: leases.current()}
		b.mutex.Unlock()
		call, cancel := context.WithTimeout(ctx, watchTimeout)
		changes, err := b.Client.Listeners(call, watch)
		cancel()
		if err == nil {
			err = b.checkName(changes.Run)
		}
		due.add(b.noteChanges(&changes, err)...)
		pause = watchPause
		if err != nil {
			pause = retryPause
		}
	}
}

func (b *broker) noteChanges(changes *handover.Changes, err error) (changed []store.DeviceID) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	wasUsable := b.isUsable()
	b.watchSilence.note(err, watchTimeout)
	if err != nil {
		return nil
	}
	changed = b.listeners.apply(changes)
	if b.isUsable() && !wasUsable {
		// None of its listeners could be offered anything until now.
		changed = b.appendDevices(changed)
	}
	return changed
}

// isUsable reports whether the copy is good enough to choose a listener from. The caller holds the mutex.
func (b *broker) isUsable() bool { return b.listeners.isWhole && b.watchSilence.cause == nil }

// appendDevices adds those that have a listener here. The caller holds the mutex.
func (b *broker) appendDevices(devices []store.DeviceID) []store.DeviceID {
	for device := range b.listeners.connected {
		devices = append(devices, device)
	}
	return devices
}

func (b *broker) checkName(run presence.Run) error {
	if run.Broker() != b.Name {
		return fmt.Errorf("its admin address is answered by broker %q; set brokers.%s.admin_url to where it is reached", run.Broker(), b.Name)
	}
	return nil
}

// askState asks the broker now.
func (b *broker) askState(ctx context.Context) (handover.State, error) {
	call, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	state, err := b.Client.CommandState(call)
	if err == nil {
		err = b.checkName(state.Run)
	}
	if ctx.Err() != nil {
		return state, ctx.Err()
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.stateSilence.note(err, stateTimeout)
	if err == nil {
		b.state, b.heardAt = state, time.Now()
	}
	return state, err
}

// silent returns for how long the broker has not given its state, and why.
func (b *broker) silent() silence {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.stateSilence
}

// lastHeard returns the broker's last state, and when it came.
func (b *broker) lastHeard() (handover.State, time.Time) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.state, b.heardAt
}

package dispatch

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/logging"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// maxSkew is how far a broker's clock may be from the database's without a warning.
const maxSkew = time.Second

// fleet is all brokers, as one worker knows them.
type fleet struct {
	worker  *Worker
	leases  *leases
	agenda  *agenda
	members []*broker

	// faults has the error that an operator should hear of, if any, by each broker's name.
	mutex  sync.Mutex
	faults map[string]error
}

func newFleet(brokers []Broker, w *Worker, leases *leases, due *agenda) *fleet {
	f := &fleet{worker: w, leases: leases, agenda: due, faults: map[string]error{}}
	for _, b := range brokers {
		f.members = append(f.members, &broker{Broker: b})
	}
	return f
}

// follow keeps up with each broker until ctx ends.
func (f *fleet) follow(ctx context.Context, running *sync.WaitGroup) {
	for _, b := range f.members {
		running.Go(func() { b.watch(ctx, f.leases, f.agenda) })
		running.Go(func() {
			defer b.Client.Close()
			defer f.worker.metrics.forget(b.Name)
			f.check(ctx, b)
		})
	}
}

// check asks a broker for its state again and again, and reports what is wrong with it.
func (f *fleet) check(ctx context.Context, b *broker) {
	var pause time.Duration
	for running := true; running; running = store.Sleep(ctx, pause) {
		asked := time.Now()
		state, err := b.askState(ctx)
		if ctx.Err() != nil {
			return
		}
		f.worker.metrics.noteAnswer(b.Name, err == nil)
		if err == nil {
			pause = stateInterval
			f.setFault(b.Name, f.faultOf(ctx, b.Name, state, asked))
			continue
		}
		pause = retryPause
		if b.silent().length >= f.worker.timing.lostAfter {
			f.setFault(b.Name, fmt.Errorf("it does not serve commands at %s (%w); start it, or run \"holdfast reload\" if its configuration is new", b.URL, err))
		}
	}
}

// faultOf judges a state that was asked for at a time of this machine's, and has just come.
func (f *fleet) faultOf(ctx context.Context, name string, state handover.State, asked time.Time) error {
	call, cancel := context.WithTimeout(ctx, stateTimeout)
	defer cancel()
	if now, err := f.worker.store.Now(call); err == nil {
		// The broker read its clock at some moment since it was asked.
		ahead := time.Duration(state.Now - now.UnixNano())
		if ahead < 0 {
			ahead = min(ahead+time.Since(asked), 0)
		}
		f.worker.metrics.skew.WithLabelValues(name).Set(ahead.Seconds())
		if ahead.Abs() > maxSkew {
			return fmt.Errorf("its clock differs from the database's by %s, so commands that follow each other more closely can change places or be late; "+
				"synchronize the clocks, as with NTP", ahead.Abs().Round(time.Second))
		}
	}
	if state.Oldest != 0 && time.Duration(state.Now-state.Oldest) > f.worker.timing.stuckAfter {
		return errors.New("ingest has not taken its commands for a while, and all newer ones wait behind them; start ingest or mend its way to this broker, or stop the broker")
	}
	return nil
}

func (f *fleet) setFault(name string, fault error) {
	const message = "a broker hinders commands"
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if fault != nil {
		f.worker.logger.Warn(message, "broker", name, "error", fault)
	} else if f.faults[name] != nil {
		f.worker.logger.Info("the broker serves commands again", slog.String("broker", name), logging.Ends(message))
	}
	f.faults[name] = fault
}

// problem is the first broker's fault, if any has one.
func (f *fleet) problem() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, b := range f.members {
		if fault := f.faults[b.Name]; fault != nil {
			return fmt.Errorf("broker %s: %w", b.Name, fault)
		}
	}
	return nil
}

// of returns a run's broker, or nil if the configuration has no such.
func (f *fleet) of(run presence.Run) *broker {
	if i := slices.IndexFunc(f.members, func(b *broker) bool { return b.Name == run.Broker() }); i >= 0 {
		return f.members[i]
	}
	return nil
}

// devices returns all that have a listener.
func (f *fleet) devices() (devices []store.DeviceID) {
	for _, b := range f.members {
		b.mutex.Lock()
		devices = b.appendDevices(devices)
		b.mutex.Unlock()
	}
	return devices
}

func (f *fleet) hasListeners() bool {
	return slices.ContainsFunc(f.members, func(b *broker) bool {
		b.mutex.Lock()
		defer b.mutex.Unlock()
		return len(b.listeners.connected) > 0
	})
}

// target is a listener that can be offered a command.
type target struct {
	handover.Listener
	run presence.Run
	// now is its broker's time.
	now int64
}

// targets returns a device's listeners on the brokers that answer.
func (f *fleet) targets(device store.DeviceID) (targets []target) {
	for _, b := range f.members {
		b.mutex.Lock()
		if table := &b.listeners; b.isUsable() {
			for _, connection := range table.connected[device] {
				targets = append(targets, target{table.byConnection[connection], table.run, table.now()})
			}
		}
		b.mutex.Unlock()
	}
	return targets
}

func (f *fleet) outcomeOf(attempt *store.Attempt) outcome {
	b := f.of(attempt.Run)
	if b == nil {
		return outcome{handover.Unanswered, "its broker has left the configuration"}
	}
	b.mutex.Lock()
	defer b.mutex.Unlock()
	result := b.listeners.outcomeOf(attempt)
	isLost := b.watchSilence.length >= f.worker.timing.lostAfter
	if result.kind == handover.InFlight && isLost && b.listeners.now() > attempt.NotAfter {
		return outcome{handover.Unanswered, presence.BrokerLost}
	}
	return result
}

//go:build long && unix

package system

import (
	"slices"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/test/history"
)

func TestLongCrashesLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	const messages, killsEach, devices, stockDevices = 100_000, 5, 12, 4
	f := newFixture(t, stockRule)
	targets := []target{f.databaseTarget()}
	for _, n := range slices.Concat(f.brokers, f.StartWorkers("1", "2")) {
		targets = append(targets, f.targetOf(n))
	}
	f.connect(devices, nil)
	stock := f.startStockDevices(stockDevices)
	schedule := slices.Repeat(targets, killsEach)
	f.random.Shuffle(len(schedule), func(i, j int) { schedule[i], schedule[j] = schedule[j], schedule[i] })

	for i, v := range schedule {
		// Three shares stay in reserve, for targets that are rarely busy.
		share := (messages - f.traffic.History.Len()) / (len(schedule) - i + 3)
		f.crash(v, share, messages)
		if i%10 == 0 {
			f.Run("audit") // it must raise no alarm while the system recovers
		}
	}
	f.traffic.Publish(t.Context(), messages-f.traffic.History.Len(), 0)

	stock.stop()
	all := f.settle()
	ofStock, stored := apart(all)
	history.Check(t, f.traffic.History, stored, append(history.Promise(), history.AllAcknowledged)...)
	history.Check(t, &stock.history, ofStock, append(history.Promise(), history.AllAcknowledged)...)
	if stock.resent.Load() == 0 {
		t.Error("no stock device sent a reading again, so none tested id: content")
	}
	if f.acknowledged() != messages || len(stored.Messages) != messages {
		t.Errorf("%d are acknowledged and %d stored, want %d", f.acknowledged(), len(stored.Messages), messages)
	}
	f.wantBalancedBooks(all)
	// With no copies, no kill fell between storing a message and saying so.
	copies := f.Status().Store.Duplicates
	t.Logf("%d kills caused %d copies; stock devices sent %d readings again", len(schedule), copies, stock.resent.Load())
	if copies == 0 {
		t.Error("the kills caused no copy, so they tested no repeat")
	}
}

// crash publishes share messages, kills the target part of the way through, and starts it again.
// It does not wait for the backlog, so the next kill meets a system that is still recovering.
func (f *fixture) crash(v target, share, budget int) {
	const perSecond, topUp = 3000, 60
	moment := f.traffic.History.Len() + share/10 + int(f.random.Float64()*float64(share/2))
	downtime := time.Duration(f.random.IntN(400)) * time.Millisecond
	v.prepare()
	publishing := f.publishInBackground(share, perSecond)
	for f.traffic.History.Len() < moment && !ended(publishing) {
		time.Sleep(time.Millisecond)
	}
	evidence := f.awaitFrozen(v, func() {
		if !ended(publishing) {
			return
		}
		if f.traffic.History.Len()+topUp > budget {
			f.t.Fatalf("the messages ran out before %s had any in flight", v.name)
		}
		v.prepare()
		publishing = f.publishInBackground(topUp, topUp*4)
	})
	v.kill()
	f.t.Logf("killed %s with %s, at %d acknowledged", v.name, evidence, f.acknowledged())
	time.Sleep(downtime)
	v.start()
	<-publishing
	f.AwaitReady()
}

func (f *fixture) publishInBackground(count, perSecond int) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f.traffic.Publish(f.t.Context(), count, perSecond)
	}()
	f.t.Cleanup(func() { <-done })
	return done
}

func ended(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

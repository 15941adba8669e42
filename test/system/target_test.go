//go:build long && unix

package system

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// target is a process that a test ends while messages depend on it.
type target struct {
	name   string
	signal func(os.Signal)
	kill   func()
	start  func()
	// inFlight counts what depends on the process now, in units. It asks others, so it works while the process is frozen.
	inFlight func() int
	units    string
	// prepare comes before each awaitFrozen.
	prepare func()
}

// freezeIfBusy freezes the target if it has messages in flight, and counts them. The count is taken again
// once it is frozen, so it cannot finish them before the signal that follows. At 0 it runs on.
func (v target) freezeIfBusy() (inFlight int) {
	if v.inFlight() == 0 {
		return 0
	}
	v.signal(syscall.SIGSTOP)
	inFlight = v.inFlight()
	if inFlight == 0 {
		v.signal(syscall.SIGCONT)
	}
	return inFlight
}

// awaitFrozen returns once the target is frozen with messages in flight. It calls feed between attempts.
func (f *fixture) awaitFrozen(v target, feed func()) (evidence string) {
	f.t.Helper()
	for deadline := time.Now().Add(waitLimit); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if inFlight := v.freezeIfBusy(); inFlight > 0 {
			return fmt.Sprintf("%d %s", inFlight, v.units)
		}
		feed()
	}
	f.t.Fatalf("%s never had messages in flight; %s", v.name, f.traffic.History)
	return ""
}

func (f *fixture) targetOf(n *site.Node) target {
	v := target{name: n.String(), signal: func(s os.Signal) { n.Signal(s) }, kill: n.Kill, start: n.Start, prepare: func() {}}
	switch n.Role {
	case site.Broker:
		v.units, v.inFlight = "publishes unanswered", func() int { return f.pendingAt(n) }
		v.prepare = func() { f.moveDevicesTo(n) }
	case site.Ingest:
		v.units, v.inFlight = "deliveries unacknowledged", func() int { return f.deliveredTo(n) }
	case site.Dedupe:
		// A lease that is older than prepare may be that of an earlier process with this name.
		var earlier bson.A
		v.prepare = func() {
			f.must(f.Database.Collection("inbox").Distinct(f.t.Context(), "token", bson.M{"worker": n.Name}).Decode(&earlier))
		}
		v.units, v.inFlight = "batches leased", func() int {
			return f.batches(bson.M{"leased": true, "worker": n.Name, "token": bson.M{"$nin": append(earlier, "")}})
		}
	case site.Heartbeat, site.Dispatch:
		v.units, v.inFlight = "leases in its care", func() int { return f.batches(bson.M{"leased": true}) }
	}
	return v
}

func (f *fixture) databaseTarget() target {
	return target{
		name: "mongod", signal: f.Mongod.Signal, kill: f.Mongod.Kill, start: f.Mongod.Start, prepare: func() {},
		units: "bytes of writes unconfirmed", inFlight: func() int { return int(f.HeldByIngest()) },
	}
}

func (f *fixture) pendingAt(broker *site.Node) (pending int) {
	for _, device := range f.traffic.Statuses() {
		if device.Broker == broker.URL {
			pending += device.Pending
		}
	}
	return pending
}

// moveDevicesTo brings half of the devices back, since they stay where their last failover took them.
func (f *fixture) moveDevicesTo(broker *site.Node) {
	for i, device := range f.traffic.Statuses() {
		for _, other := range f.brokers {
			if other != broker && device.Broker == other.URL && i%2 == 0 {
				_, err := other.Admin.Disconnect(f.t.Context(), model.SessionQuery{ClientID: deviceName(i)})
				if err != nil {
					f.t.Logf("%s has left %s already: %v", deviceName(i), other, err)
				}
			}
		}
	}
}

func (f *fixture) deliveredTo(ingest *site.Node) (deliveries int) {
	for _, broker := range f.brokers {
		sessions, err := broker.Admin.Sessions(f.t.Context(), model.SessionQuery{ClientID: "ingest-" + ingest.Name + "-telemetry"})
		f.must(err)
		for _, session := range sessions {
			if session.Connected {
				deliveries += session.InFlight
			}
		}
	}
	return deliveries
}

func (f *fixture) batches(filter bson.M) int {
	count, err := f.Database.Collection("inbox").CountDocuments(f.t.Context(), filter)
	f.must(err)
	return int(count)
}

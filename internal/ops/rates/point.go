package rates

import (
	"math"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// longestStep is how far apart two samples may be. Beyond it the process has stood still, and knows no rate.
const longestStep = 3 * Interval

// Point has the messages a second at each stage, over the interval that ends At. A rate that is not known is absent.
type Point struct {
	At time.Time `json:"at"`
	// Received, Dropped and Read are those of all brokers. Read is what ingest has taken from them.
	Received *float64 `json:"received,omitempty"`
	Dropped  *float64 `json:"dropped,omitempty"`
	Read     *float64 `json:"read,omitempty"`
	// ReceivedInPart takes the place of Received while only some of the brokers answer.
	ReceivedInPart *float64 `json:"receivedInPart,omitempty"`
	// Queued enter the inbox and Processed leave it. Stored are those that were neither copies nor failures.
	Queued    *float64 `json:"queued,omitempty"`
	Processed *float64 `json:"processed,omitempty"`
	Stored    *float64 `json:"stored,omitempty"`
}

type sample struct {
	at      time.Time
	brokers []fleet.Answer[model.Status]
	// store is nil if it did not answer.
	store *storeCounters
}

type storeCounters struct {
	at                        time.Time
	queued, processed, stored int64
}

// countersOf adds back what retention has taken, so that the counters only grow.
func countersOf(stats store.Stats, at time.Time) *storeCounters {
	stored := stats.Messages + stats.Pruned
	processed := stored + stats.Failed + stats.PrunedFailed + stats.Duplicates
	return &storeCounters{at: at, queued: processed + stats.Inbox.Messages, processed: processed, stored: stored}
}

func between(before, after sample) Point {
	point := Point{At: after.at}
	point.addBrokers(before, after)
	point.addStore(before.store, after.store)
	return point
}

func (p *Point) addBrokers(before, after sample) {
	var received, dropped, read int64
	var measured int
	for _, answer := range after.brokers {
		i := slices.IndexFunc(before.brokers, func(old fleet.Answer[model.Status]) bool { return old.Broker == answer.Broker && old.Err == nil })
		// A broker's counters begin again at each start.
		if i < 0 || answer.Err != nil || !answer.Value.StartedAt.Equal(before.brokers[i].Value.StartedAt) {
			continue
		}
		old, current := &before.brokers[i].Value, &answer.Value
		received += int64(current.Received - old.Received)
		dropped += int64(current.Dropped - old.Dropped)
		read += readBetween(old.Routes, current.Routes)
		measured++
	}
	switch step := after.at.Sub(before.at); measured {
	case 0:
	case len(after.brokers):
		p.Received, p.Dropped, p.Read = perSecond(received, step), perSecond(dropped, step), perSecond(read, step)
	default:
		p.ReceivedInPart = perSecond(received, step)
	}
}

// readBetween leaves out the built-in routes, which pass the inbox by.
func readBetween(before, after []model.RouteStatus) (records int64) {
	for _, route := range after {
		i := slices.IndexFunc(before, func(old model.RouteStatus) bool { return old.Name == route.Name })
		if i >= 0 && !config.IsBuiltInRoute(route.Name) {
			records += max(0, int64(route.Position-before[i].Position))
		}
	}
	return records
}

func (p *Point) addStore(before, after *storeCounters) {
	if before == nil || after == nil || after.stored < before.stored {
		return
	}
	step := after.at.Sub(before.at)
	p.Stored = perSecond(after.stored-before.stored, step)
	// These two step back a little when an entry is dismissed, or a batch on the move was counted twice.
	p.Processed = perSecond(max(0, after.processed-before.processed), step)
	p.Queued = perSecond(max(0, after.queued-before.queued), step)
}

func perSecond(count int64, step time.Duration) *float64 {
	if step <= 0 || step > longestStep {
		return nil
	}
	return new(math.Round(100*float64(count)/step.Seconds()) / 100)
}

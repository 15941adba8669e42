package broker

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/commit"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/internal/base/gather"
)

// stopPatience is how long a broker that stops gives ingest to store that its devices are offline.
const stopPatience = 500 * time.Millisecond

// loop is the group commit: it gathers whatever has arrived into one round, with one sync. An idle
// broker commits at once. A busy one fills the next round while the last one syncs.
func (b *Broker) loop(ctx context.Context) error {
	ticker := time.NewTicker(hub.TickInterval)
	defer ticker.Stop()
	atOnce := make(chan struct{})
	close(atOnce)
	rounds := rounds{Broker: b, pipeline: commit.NewPipeline(b.hub, b.journal, b.ledger), pacer: gather.Pacer{Step: gatherStep, Longest: gatherTime}}
	// The journal must not be closed under a sync. A failed tick can leave one running.
	defer func() { _ = rounds.pipeline.Wait() }()
	for {
		var busy <-chan struct{}
		if b.hub.Busy() {
			busy = atOnce
		}
		ticked := false
		select {
		case <-ctx.Done():
			b.ports.close()
			return rounds.finish()
		case <-rounds.pipeline.Failed():
			return rounds.pipeline.Wait()
		case <-b.queue.Ready():
		case <-ticker.C:
			ticked = true
		case <-busy:
		}
		if err := rounds.run(ticked); err != nil {
			return err
		}
	}
}

// finish makes the last rounds. A report that ingest does not take in time stays in the journal for the next start.
func (r *rounds) finish() error {
	r.hub.Begin(time.Now())
	r.hub.ReportStop()
	for deadline := time.Now().Add(stopPatience); r.hub.IsStoringPresence() && time.Now().Before(deadline); time.Sleep(gatherStep) {
		if err := r.run(false); err != nil {
			return err
		}
	}
	if err := r.pipeline.Wait(); err != nil {
		return err
	}
	return commit.Last(r.hub, r.journal)
}

package broker

import (
	"errors"
	"fmt"
	"time"
)

// stuckAfter is how long a round may take before the broker counts as unhealthy.
const stuckAfter = 10 * time.Second

type health struct {
	at      time.Time
	refusal string
}

func (b *Broker) noteHealth(now time.Time) { b.health.Store(&health{now, b.hub.Refusal()}) }

// Health says why the broker would not acknowledge a publish now.
func (b *Broker) Health() error {
	switch last := b.health.Load(); {
	case b.stopped.Err() != nil:
		return errStopped
	case time.Since(last.at) > stuckAfter:
		return fmt.Errorf("the journal has not answered for %s; check the disk", time.Since(last.at).Round(time.Second))
	case last.refusal != "":
		return errors.New("publishes are refused: " + last.refusal)
	}
	return nil
}

package console

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
)

// statusAnswer has the time, so that two of them give rates.
type statusAnswer struct {
	At time.Time `json:"at"`
	status.Report
}

func (c *Console) status(ctx context.Context, f *filters) (statusAnswer, error) {
	if err := f.check(); err != nil {
		return statusAnswer{}, err
	}
	// Commands come and go without a restart. The status must answer while the configuration has a fault, too.
	settings := *c.Config
	if current, err := c.Reload(); err == nil {
		settings.Commands, settings.Roles = current.Commands, current.Roles
	}
	return statusAnswer{time.Now().UTC(), status.Gather(ctx, status.Sources{Config: &settings, Fleet: c.Fleet, Store: c.Store})}, nil
}

package fleet

import (
	"context"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
)

// Reload has each broker read its own configuration again. The error names those that did not.
func (f *Fleet) Reload(ctx context.Context) ([]Answer[admin.Reloaded], error) {
	answers := request(ctx, f, func(ctx context.Context, c *admin.Client) (admin.Reloaded, error) { return c.Reload(ctx) })
	return answers, failures(answers)
}

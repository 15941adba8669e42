package fleet

import (
	"context"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
)

// Drains asks every broker whether it is drained, and what it still has.
func (f *Fleet) Drains(ctx context.Context) []Answer[admin.Drain] {
	return request(ctx, f, func(ctx context.Context, c *admin.Client) (admin.Drain, error) { return c.Drain(ctx) })
}

// SetDrain begins or ends the drain of one broker.
func (f *Fleet) SetDrain(ctx context.Context, broker string, change admin.DrainRequest) error {
	return failures(request(ctx, f.Only(broker), func(ctx context.Context, c *admin.Client) (admin.Drain, error) { return c.SetDrain(ctx, change) }))
}

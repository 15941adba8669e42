package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/purge"
)

// PathPurges lists a journal's purges with GET, and merges a []purge.Purge into them with POST. Both answer Purges.
const PathPurges = "/v1/purges"

// Purges are those that a journal has recorded.
type Purges struct {
	// Now is the broker's clock, by which arrivals are timed.
	Now    time.Time     `json:"now"`
	Purges []purge.Purge `json:"purges"`
	// Holders are the channels that have records, and so may have copies of what is purged.
	Holders []Holder `json:"holders"`
}

// Holder says for how long a channel keeps its records.
type Holder struct {
	Channel string `json:"channel"`
	// MaxAge is zero if age is no limit. A queue keeps a record until a worker has passed it.
	MaxAge time.Duration `json:"maxAgeNanos"`
	Queue  bool          `json:"queue,omitempty"`
}

// Purges returns the journal's purges.
func (c *Client) Purges(ctx context.Context) (Purges, error) {
	return call[Purges](ctx, c, http.MethodGet, PathPurges, nil)
}

// AddPurges returns once the journal has them durably.
func (c *Client) AddPurges(ctx context.Context, purges []purge.Purge) (Purges, error) {
	return post[Purges](ctx, c, PathPurges, purges)
}

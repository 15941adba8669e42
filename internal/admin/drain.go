package admin

import (
	"context"
	"net/http"
	"time"
)

// PathDrain describes a drain with GET, and begins or ends one with a POST of a DrainRequest. Both answer Drain.
const PathDrain = "/v1/drain"

// DrainRequest has a broker send its clients elsewhere, or with Undo take them again.
type DrainRequest struct {
	Undo bool `json:"undo,omitempty"`
	// Reference is MQTT's Server Reference: addresses, with spaces between.
	Reference string `json:"reference,omitempty"`
}

// Drain is what a broker still has.
type Drain struct {
	// Since is zero unless the broker is drained.
	Since     time.Time `json:"since,omitzero"`
	Reference string    `json:"reference,omitempty"`
	// Backlog counts the records that the routes have yet to hand to ingest.
	Backlog uint64 `json:"backlog"`
	// Behind counts the other consumers and queues that have records left, which no other broker has.
	Behind int `json:"behind"`
}

// Drain describes the broker's drain.
func (c *Client) Drain(ctx context.Context) (Drain, error) {
	return call[Drain](ctx, c, http.MethodGet, PathDrain, nil)
}

// SetDrain returns once the change is durable.
func (c *Client) SetDrain(ctx context.Context, request DrainRequest) (Drain, error) {
	return post[Drain](ctx, c, PathDrain, request)
}

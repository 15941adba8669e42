package admin

import (
	"context"
	"net/http"

	"github.com/holdfast-mqtt/holdfast/internal/traffic"
)

// PathTraffic takes GET, and answers with a traffic.Report.
const PathTraffic = "/v1/traffic"

// CanaryPrefix and a route's name make the topic on which an administrator's MQTT client sends a
// probe to that route's ingest.
const CanaryPrefix = "$holdfast/canary/"

// CanaryClientPrefix starts the client ID of a canary's brief session, which brokers do not list or count.
const CanaryClientPrefix = "holdfast-canary-"

// Traffic returns the sizes and habits that the broker has seen since it started.
func (c *Client) Traffic(ctx context.Context) (traffic.Report, error) {
	return call[traffic.Report](ctx, c, http.MethodGet, PathTraffic, nil)
}

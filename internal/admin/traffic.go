package admin

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
)

// PathTraffic takes GET ?tenant=&walk=&resumes= of a traffic.Query, and answers with a traffic.Answer.
const PathTraffic = "/v1/traffic"

// Traffic returns the sizes and habits that the broker has seen since it started. One of an earlier release does not heed the query.
func (c *Client) Traffic(ctx context.Context, query traffic.Query) (traffic.Answer, error) {
	values := url.Values{"tenant": {query.Tenant}, "walk": {strconv.FormatUint(uint64(query.Walk.ID), 10)}, "resumes": {strconv.FormatBool(query.Walk.Resumes)}}
	return call[traffic.Answer](ctx, c, http.MethodGet, PathTraffic+"?"+values.Encode(), nil)
}

package admin

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
)

// PathTraffic takes GET ?tenant=&search=&after=&limit= of a traffic.Query, and answers with a traffic.Report.
const PathTraffic = "/v1/traffic"

// Traffic returns the sizes and habits that the broker has seen since it started. One of an earlier release does not heed the query.
func (c *Client) Traffic(ctx context.Context, query traffic.Query) (traffic.Report, error) {
	values := url.Values{"tenant": {query.Tenant}, "search": {query.Search}, "after": {query.After}, "limit": {strconv.Itoa(query.Limit)}}
	return call[traffic.Report](ctx, c, http.MethodGet, PathTraffic+"?"+values.Encode(), nil)
}

package admin

import (
	"context"

	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// These only read. They take a body, since a client ID can be too long for a URL.
const (
	PathSessionPage = "/v1/sessions/page" // POST SessionPageQuery: SessionPage
	PathChannelPage = "/v1/channels/page" // POST ChannelPageQuery: ChannelPage
)

// SessionPage returns a page of sessions. It fails with ErrNoRoute on a broker of an earlier release.
func (c *Client) SessionPage(ctx context.Context, query model.SessionPageQuery) (model.SessionPage, error) {
	return post[model.SessionPage](ctx, c, PathSessionPage, query)
}

// ChannelPage returns the channels with a page of their consumers. It fails with ErrNoRoute on a broker of an earlier release.
func (c *Client) ChannelPage(ctx context.Context, query model.ChannelPageQuery) (model.ChannelPage, error) {
	return post[model.ChannelPage](ctx, c, PathChannelPage, query)
}

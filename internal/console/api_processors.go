package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/processors"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func (c *Console) processors(ctx context.Context, f *filters) (answer list[processors.Group], _ error) {
	// A caller that does not page gets all the groups.
	isWhole := !f.unread.Has("limit")
	name, state, page := f.text("group"), f.text("state"), f.page(paging.Ascending)
	if err := f.check(); err != nil {
		return answer, err
	}
	if isWhole {
		page.Limit = 0
	}
	groups, err := processors.List(ctx, c.Store, c.Config)
	groups = slices.DeleteFunc(groups, func(g processors.Group) bool {
		return name != "" && g.Name != name || state != "" && cmp.Or(g.State, store.OwnState) != state
	})
	return pageOf(page, groups, processors.Group.Point, nil), fromDatabase(err)
}

type groupRequest struct {
	Group string `json:"group"`
	State string `json:"state"`
	// Key is a pointer so that an empty one does not come to mean "all".
	Key *string `json:"key"`
	// AtMost is how many messages the operator has been told are set aside.
	AtMost *int64 `json:"atMost"`
}

func (r groupRequest) LogValue() slog.Value {
	return slog.StringValue(fmt.Sprintf("group %.80q, state %.80q, key %.200q", r.Group, r.State, *cmp.Or(r.Key, new(string))))
}

func (c *Console) askGroup(kind store.RequestKind) func(context.Context, groupRequest) (processors.Receipt, error) {
	return func(ctx context.Context, asked groupRequest) (receipt processors.Receipt, err error) {
		request := store.GroupRequest{Kind: kind}
		if asked.Key != nil {
			request.Key, err = processors.ParseKey(*asked.Key)
		}
		if err != nil {
			return receipt, refuse(http.StatusBadRequest, "the key is wrong: %v, or leave it out for all", err)
		}
		choice := processors.Choice{Name: asked.Group, State: asked.State}
		if asked.AtMost != nil {
			err = processors.CheckSetAside(ctx, c.Store, choice, *asked.AtMost)
		}
		if err == nil {
			receipt, err = processors.Send(ctx, c.Store, choice, request, processors.Patience)
		}
		if _, wrong := errors.AsType[usage.Error](err); wrong {
			return receipt, badRequest(err)
		}
		return receipt, fromDatabase(err)
	}
}

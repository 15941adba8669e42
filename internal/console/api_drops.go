package console

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

type dropsAnswer struct {
	list[*ledger.Entry]
	// Matched and Drops are of all pages.
	Matched int    `json:"matched"`
	Drops   uint64 `json:"drops"`
}

type summaryAnswer struct {
	ledger.Summary
	partial
}

type topAnswer struct {
	list[*ledger.Group]
	Matched int `json:"matched"`
}

// ledgerView is the brokers' ledgers with a request's question.
type ledgerView struct {
	ledger.View
	query ledger.Query
	partial
}

// viewLedger takes all the parameters that are still unread for the ledger's filters.
func (c *Console) viewLedger(ctx context.Context, f *filters) (ledgerView, error) {
	name := f.text("name")
	query, err := listing.ParseDropQuery(f.unread, time.Now())
	if err != nil {
		return ledgerView{}, badRequest(err)
	}
	clear(f.unread)
	if err := f.check(); err != nil {
		return ledgerView{}, err
	}
	view, silent := c.ledger.View(ctx)
	if name != "" {
		view = slices.DeleteFunc(slices.Clone(view), func(e *ledger.Entry) bool { return e.Name != name })
	}
	missed := partialOf(nil)
	for _, silence := range silent {
		missed.Problems = append(missed.Problems, fmt.Sprintf("broker %s did not answer, so its drops are missing or out of date: %s", silence.Broker, silence.Cause))
	}
	return ledgerView{view, query, missed}, nil
}

func (c *Console) drops(ctx context.Context, f *filters) (dropsAnswer, error) {
	page := ledger.Page{Offset: f.offset(), Limit: f.limit()}
	v, err := c.viewLedger(ctx, f)
	if err != nil {
		return dropsAnswer{}, err
	}
	found := v.List(v.query, page)
	return dropsAnswer{list[*ledger.Entry]{Items: found.Entries, More: found.Matched-page.Offset > page.Limit, partial: v.partial}, found.Matched, found.Drops}, nil
}

func (c *Console) dropSummary(ctx context.Context, f *filters) (summaryAnswer, error) {
	v, err := c.viewLedger(ctx, f)
	if err != nil {
		return summaryAnswer{}, err
	}
	return summaryAnswer{v.Summarize(v.query), v.partial}, nil
}

func (c *Console) topDrops(ctx context.Context, f *filters) (topAnswer, error) {
	ranking := ledger.Ranking{
		By: f.text("by"), Search: f.text("find"), Sort: f.text("sort"), Ascending: take(f, "order", oneOf("asc", "desc")) == "asc",
		Page: ledger.Page{Offset: f.offset(), Limit: f.limit()},
	}
	v, err := c.viewLedger(ctx, f)
	if err != nil {
		return topAnswer{}, err
	}
	ranked, err := v.Top(v.query, ranking)
	if err != nil {
		return topAnswer{}, badRequest(err)
	}
	return topAnswer{list[*ledger.Group]{Items: ranked.Groups, More: ranked.Matched-ranking.Page.Offset > ranking.Page.Limit, partial: v.partial}, ranked.Matched}, nil
}

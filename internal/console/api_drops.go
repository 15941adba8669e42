package console

import (
	"context"
	"fmt"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

type dropsAnswer struct {
	list[*ledger.Entry]
	// These are of all pages. Uncertain counts those of the Drops that may lie outside the period.
	Matched   int    `json:"matched"`
	Drops     uint64 `json:"drops"`
	Uncertain uint64 `json:"uncertain"`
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
func (c *Console) viewLedger(ctx context.Context, f *filters, page fleet.Page) (ledgerView, error) {
	query, err := listing.ParseDropQuery(f.unread, f.now())
	if err != nil {
		return ledgerView{}, badRequest(err)
	}
	clear(f.unread)
	if err := f.check(); err != nil {
		return ledgerView{}, err
	}
	found, missed := c.ledger.ViewFor(ctx, page), partialOf(nil)
	for _, absence := range found.Absent {
		problem := fmt.Sprintf("broker %s did not answer, so its drops are missing or out of date", absence.Broker)
		// The cause has the broker's address, and a tenant's own user may be the reader.
		if query.Tenant == "" {
			problem += ": " + absence.Cause
		}
		missed.Problems = append(missed.Problems, problem)
	}
	missed.Problems = append(missed.Problems, found.Caveats...)
	return ledgerView{found.View, query, missed}, nil
}

func ledgerPage(f *filters) (fleet.Page, ledger.Page) {
	page := brokerPage(f)
	return page, ledger.Page{After: page.Walk.After, Offset: f.offset(), Limit: page.Limit}
}

func (c *Console) drops(ctx context.Context, f *filters) (dropsAnswer, error) {
	page, part := ledgerPage(f)
	v, err := c.viewLedger(ctx, f, page)
	if err != nil {
		return dropsAnswer{}, err
	}
	found, err := v.List(v.query, part)
	if err != nil {
		return dropsAnswer{}, badRequest(err)
	}
	entries := list[*ledger.Entry]{Items: found.Entries, More: found.End != nil, Next: page.Walk.Next(found.End), partial: v.partial}
	return dropsAnswer{entries, found.Matched, found.Drops, found.Uncertain}, nil
}

func (c *Console) dropSummary(ctx context.Context, f *filters) (summaryAnswer, error) {
	v, err := c.viewLedger(ctx, f, fleet.Page{})
	if err != nil {
		return summaryAnswer{}, err
	}
	return summaryAnswer{v.Summarize(v.query), v.partial}, nil
}

func (c *Console) topDrops(ctx context.Context, f *filters) (topAnswer, error) {
	page, part := ledgerPage(f)
	ranking := ledger.Ranking{
		By: f.text("by"), Search: f.text("find"), Sort: f.text("sort"), Ascending: take(f, "order", oneOf("asc", "desc")) == "asc", Page: part,
	}
	v, err := c.viewLedger(ctx, f, page)
	if err != nil {
		return topAnswer{}, err
	}
	ranked, err := v.Top(v.query, ranking)
	if err != nil {
		return topAnswer{}, badRequest(err)
	}
	groups := list[*ledger.Group]{Items: ranked.Groups, More: ranked.End != nil, Next: page.Walk.Next(ranked.End), partial: v.partial}
	return topAnswer{groups, ranked.Matched}, nil
}

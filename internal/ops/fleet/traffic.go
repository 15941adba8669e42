package fleet

import (
	"context"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
)

// TrafficFilter selects among the nonconformers. An empty field selects all.
type TrafficFilter struct {
	Tenant string
	// Search is a part of the name or of the last client ID, in any case.
	Search string
}

// Traffic merges the reports of the brokers that answer, with one page of the nonconformers. Those that had strayed
// last at the walk's first page come first. The error names the other brokers.
func (f *Fleet) Traffic(ctx context.Context, filter TrafficFilter, page Page) (report traffic.Report, paged Paged, _ error) {
	query := traffic.Query{Tenant: filter.Tenant, Walk: page.walk()}
	answers := request(ctx, f, func(ctx context.Context, c *admin.Client) (traffic.Answer, error) { return c.Traffic(ctx, query) })
	var given []traffic.Answer
	for _, answer := range answers {
		if answer.Err != nil {
			continue
		}
		if query.Walk.Resumes && !answer.Value.Recalled {
			paged.noteForgotten(answer.Broker)
		}
		answer.Value.Report = answer.Value.Only(filter.Tenant) // a broker of an earlier release has sent all
		given = append(given, answer.Value)
	}
	report, paged.End = traffic.Cut(given, model.NewSearch(filter.Search), paging.Request{Order: paging.Descending, After: page.Walk.After, Limit: page.Limit})
	return report, paged, failures(answers)
}

package fleet

import (
	"context"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
)

// Traffic merges the reports of the brokers that answer, with one page of the nonconformers. The error names the other brokers.
func (f *Fleet) Traffic(ctx context.Context, query traffic.Query, page Page) (_ traffic.Report, end *paging.Point, _ error) {
	if page.Walk.After != nil {
		query.After = page.Walk.After.Key
	}
	if page.Limit > 0 {
		query.Limit = max(page.Limit, page.Limit+1) // one more shows whether a page follows
	}
	answers := request(ctx, f, func(ctx context.Context, c *admin.Client) (traffic.Report, error) { return c.Traffic(ctx, query) })
	var reports []traffic.Report
	for _, answer := range answers {
		if answer.Err == nil {
			report, _ := answer.Value.Cut(query) // a broker of an earlier release has sent all
			reports = append(reports, report)
		}
	}
	report, end := traffic.Merge(reports).Cut(traffic.Query{Limit: page.Limit})
	return report, end, failures(answers)
}

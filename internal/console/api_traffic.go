package console

import (
	"context"

	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

// trafficAnswer lists the clients that depart from the conventions.
type trafficAnswer struct {
	list[traffic.Nonconformer]
	Incomplete bool             `json:"incomplete"`
	Advice     []traffic.Advice `json:"advice"`
	Sizes      listing.Sizes    `json:"sizes"`
}

func (c *Console) traffic(ctx context.Context, f *filters) (trafficAnswer, error) {
	filter, page := fleet.TrafficFilter{Tenant: take(f, "tenant", listing.ParseClientTenant), Search: f.plainText("search")}, brokerPage(f)
	if err := f.check(); err != nil {
		return trafficAnswer{}, err
	}
	report, paged, missed := c.Fleet.Traffic(ctx, filter, page)
	clients, err := brokerList(report.Nonconformers, page, paged, missed)
	return trafficAnswer{clients, report.Incomplete, report.Advice(), listing.SizesOf(report)}, err
}

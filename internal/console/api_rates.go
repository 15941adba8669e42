package console

import (
	"context"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/rates"
)

// ratesAnswer has the points of the hour from Since to Until, as far as this console has run.
type ratesAnswer struct {
	Since           time.Time     `json:"since"`
	Until           time.Time     `json:"until"`
	IntervalSeconds float64       `json:"intervalSeconds"`
	Points          []rates.Point `json:"points"`
}

func (c *Console) recentRates(_ context.Context, f *filters) (ratesAnswer, error) {
	after := take(f, "after", func(text string) (time.Time, error) { return listing.ParseTime(text, f.now()) })
	points := c.rates.After(after)
	now := time.Now().UTC()
	return ratesAnswer{now.Add(-rates.Window), now, rates.Interval.Seconds(), points}, f.check()
}

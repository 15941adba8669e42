package series

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// These bound a chart's memory, and its answer.
const (
	MaxFields, MaxBuckets = 6, 2000
	// maxLines is how many topics of one field get a line each.
	maxLines = 4
)

// Finder is what this package needs of the store.
type Finder interface {
	FindMessages(ctx context.Context, query store.Query, visit func(store.Message, paging.Point) error) error
}

// Request asks for fields of the messages of a query, whose span must be a millisecond or longer.
type Request struct {
	Query   store.Query
	Fields  []string
	Buckets int
}

// Line is one field on one topic, since the same name can mean something else on another.
type Line struct {
	Field string `json:"field"`
	// Topic is absent if the field has no value, or comes on so many topics that this line has them all.
	Topic string `json:"topic,omitempty"`
	// Buckets are those with values, the earliest first.
	Buckets []Bucket `json:"buckets"`
}

// Chart has at least one line for each field.
type Chart struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// ReadSince is later than Since if the reading broke off. Nothing is known of the time between the two.
	ReadSince    time.Time `json:"readSince"`
	BucketMillis int64     `json:"bucketMillis"`
	Lines        []Line    `json:"lines"`
	// Messages counts those that were read, and Skipped the values of the fields that were no finite numbers.
	Messages int64   `json:"messages"`
	Skipped  int64   `json:"skipped"`
	Offered  Catalog `json:"offered"`
}

// Read goes from the latest message back. With an error it still returns the part that it has read whole.
func Read(ctx context.Context, from Finder, request Request) (Chart, error) {
	query := request.Query.On(paging.Request{Order: paging.Descending})
	g := newGrid(query.Since.UnixMilli(), query.Until.UnixMilli(), request.Buckets)
	chart := Chart{Since: timeOf(g.since), Until: timeOf(g.until), BucketMillis: g.width, Offered: newCatalog()}
	query.Since, query.Until = chart.Since, chart.Until
	wanted := map[string]*fieldLines{}
	for _, name := range request.Fields {
		wanted[name] = &fieldLines{all: newReducer(g), byTopic: map[string]*reducer{}}
	}
	reached := g.until
	err := from.FindMessages(ctx, query, func(m store.Message, point paging.Point) error {
		reached = point.Rank
		chart.Messages++
		payload := fieldsOf(m.Payload)
		chart.Offered.add(m.Topic, payload)
		for _, field := range payload {
			lines := wanted[field.Name]
			if lines == nil {
				continue
			}
			if value, isNumber := numberOf(field); isNumber {
				lines.add(m.Topic, point.Rank, value)
			} else {
				chart.Skipped++
			}
		}
		return ctx.Err()
	})
	start := g.since
	if err != nil {
		// The bucket at which it stopped may lack its peak.
		start = g.behind(reached)
	}
	chart.ReadSince = timeOf(start)
	for _, name := range request.Fields {
		chart.Lines = append(chart.Lines, wanted[name].lines(name, start)...)
	}
	return chart, err
}

func timeOf(millis int64) time.Time { return time.UnixMilli(millis).UTC() }

// fieldLines reduces one field for each topic, and for all together in case they turn out too many.
type fieldLines struct {
	all *reducer
	// byTopic is nil once they are too many.
	byTopic map[string]*reducer
}

func (f *fieldLines) add(topic string, at int64, value float64) {
	f.all.add(at, value)
	if f.byTopic == nil {
		return
	}
	if f.byTopic[topic] == nil {
		if len(f.byTopic) == maxLines {
			f.byTopic = nil
			return
		}
		f.byTopic[topic] = newReducer(f.all.grid)
	}
	f.byTopic[topic].add(at, value)
}

func (f *fieldLines) lines(field string, start int64) (lines []Line) {
	if len(f.byTopic) == 0 {
		return []Line{{Field: field, Buckets: f.all.from(start)}}
	}
	for _, topic := range slices.Sorted(maps.Keys(f.byTopic)) {
		lines = append(lines, Line{field, topic, f.byTopic[topic].from(start)})
	}
	return lines
}

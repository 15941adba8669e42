package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/document/fields"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/series"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// chartBudget leaves time to answer with what was read, also after the longest wait for a turn.
	chartBudget                   = 15 * time.Second
	defaultBuckets                = 500
	defaultChartSpan, longestSpan = 24 * time.Hour, 100 * 366 * 24 * time.Hour
)

func routeCharts(a api) {
	charts := chartsAPI{store: a.Store, speedAdvice: newMessagesAPI(a.Console).speedAdvice, budget: chartBudget}
	search(a.alsoForTenants(), "device/fields", charts.fields)
	search(a.alsoForTenants(), "device/series", charts.series)
	view(a, "rates", a.recentRates)
}

type chartStore interface {
	series.Finder
	Devices(ctx context.Context, query store.DeviceQuery, visit func(store.Device) error) error
}

// chartsAPI serves the numbers in a device's payloads.
type chartsAPI struct {
	store       chartStore
	speedAdvice func(store.Query) string
	budget      time.Duration
}

type seriesAnswer struct {
	series.Chart
	By config.MessageTime `json:"by"`
	partial
	Advice []string `json:"advice,omitempty"`
}

func chartQuery(f *filters) store.Query {
	id := takeDevice(f)
	query := store.Query{Tenant: id.Tenant, Device: id.Name, By: take(f, "by", config.ParseMessageTime)}
	query.Topic = take(f, "topic", func(text string) (string, error) { return text, filter.Check(text) })
	return query
}

func (a chartsAPI) fields(ctx context.Context, f *filters) (series.Survey, error) {
	query := chartQuery(f)
	if err := f.check(); err != nil {
		return series.Survey{}, err
	}
	return a.survey(ctx, query)
}

func (a chartsAPI) survey(ctx context.Context, query store.Query) (series.Survey, error) {
	ctx, cancel := context.WithTimeout(ctx, a.budget)
	defer cancel()
	query.Since, query.Until = time.Time{}, time.Time{}
	if survey, isFound := a.surveyOfSilent(ctx, query); isFound {
		return survey, nil
	}
	survey, err := series.SurveyOf(ctx, a.store, query)
	query.By = config.TimeStored
	return survey, fromSearch(ctx, err, a.speedAdvice(query))
}

// surveyOfSilent is for a device that has long been silent. Without an index, the search from now on back passes all
// that others have sent since. If that takes long, this starts again from the last message that presence knows of.
func (a chartsAPI) surveyOfSilent(ctx context.Context, query store.Query) (_ series.Survey, isFound bool) {
	const silentAfter = time.Hour
	var lastMessage time.Time
	id := store.DeviceID{Tenant: query.Tenant, Name: query.Device}
	err := a.store.Devices(ctx, store.DeviceQuery{IDs: []store.DeviceID{id}}, func(d store.Device) error {
		lastMessage = d.LastMessage
		return nil
	})
	if err != nil || lastMessage.IsZero() || time.Since(lastMessage) < silentAfter {
		return series.Survey{}, false
	}
	fromNow, cancel := context.WithTimeout(ctx, a.budget/5)
	defer cancel()
	if survey, err := series.SurveyOf(fromNow, a.store, query); err == nil {
		return survey, true
	}
	query.Until = lastMessage.Add(storingDelay)
	survey, err := series.SurveyOf(ctx, a.store, query)
	return survey, err == nil && survey.Messages > 0
}

func (a chartsAPI) series(ctx context.Context, f *filters) (none seriesAnswer, _ error) {
	request := series.Request{Query: chartQuery(f), Fields: takeChartFields(f)}
	request.Query.Since, request.Query.Until = takeChartSpan(f)
	request.Buckets = cmp.Or(take(f, "buckets", between(1, series.MaxBuckets)), defaultBuckets)
	allowsUnknown := take(f, "unknown", oneOf("refuse", "empty")) == "empty"
	if err := f.check(); err != nil {
		return none, err
	}
	surveyOnce := sync.OnceValues(func() (series.Survey, error) { return a.survey(ctx, request.Query) })
	if request.Query.By == "" {
		survey, err := surveyOnce()
		if err != nil {
			return none, err
		}
		request.Query.By = survey.By
	}
	answer, err := a.read(ctx, request)
	if err != nil || allowsUnknown || len(answer.Problems) > 0 {
		return answer, err
	}
	return answer, refuseUnknown(request.Fields, answer.Chart, surveyOnce)
}

// read answers with the latest part of a span that takes too long.
func (a chartsAPI) read(ctx context.Context, request series.Request) (seriesAnswer, error) {
	reading, cancel := context.WithTimeout(ctx, a.budget)
	defer cancel()
	started := time.Now()
	chart, err := series.Read(reading, a.store, request)
	answer := seriesAnswer{Chart: chart, By: request.Query.By, partial: partialOf(nil)}
	switch {
	case err == nil:
		// Many messages take their time with any index.
		if time.Since(started) > listing.SlowSearch+time.Duration(chart.Messages)*100*time.Microsecond {
			answer.Advice = []string{"this search was slow; " + a.speedAdvice(request.Query)}
		}
	case ranOut(reading, time.Second) && chart.ReadSince.Before(chart.Until):
		answer.Problems = []string{fmt.Sprintf("the chart ran out of time, and has nothing from before %s UTC; choose a shorter span", chart.ReadSince.Format(time.DateTime))}
	default:
		return answer, fromSearch(reading, err, "choose a shorter span; "+a.speedAdvice(request.Query))
	}
	return answer, nil
}

// refuseUnknown lets a field pass that has no value in the span, if the device's latest messages have one.
func refuseUnknown(names []string, chart series.Chart, latest func() (series.Survey, error)) error {
	for _, name := range names {
		if slices.ContainsFunc(chart.Lines, func(line series.Line) bool { return line.Field == name && len(line.Buckets) > 0 }) {
			continue
		}
		survey, err := latest()
		if err != nil {
			return err
		}
		if slices.Contains(survey.Fields, name) {
			continue
		}
		const mostNamed = 10
		known := cmp.Or(strings.Join(survey.Fields[:min(len(survey.Fields), mostNamed)], ", "), "none")
		return refuse(http.StatusBadRequest, "the filter field: %q is a number neither in this span nor in the device's latest messages, which have %.400s; device/fields lists them", name, known)
	}
	return nil
}

func takeChartFields(f *filters) (names []string) {
	asked := f.unread["field"]
	delete(f.unread, "field")
	switch {
	case len(asked) == 0:
		f.require("field", errors.New("give one for each line, such as field=/temperature; device/fields lists them"))
	case len(asked) > series.MaxFields:
		f.blame("field", fmt.Errorf("a chart has %d at most", series.MaxFields))
		return nil
	}
	for _, name := range asked {
		f.blame("field", fields.CheckName(name))
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func takeChartSpan(f *filters) (since, until time.Time) {
	since, until = f.period()
	until = cmp.Or(until, f.now())
	since = cmp.Or(since, until.Add(-defaultChartSpan))
	switch {
	case since.UnixMilli() >= until.UnixMilli():
		f.blame("since", errors.New("it must be a millisecond or more before until, which is now by default"))
	case until.Sub(since) > longestSpan || since.Year() < 1:
		f.blame("since", errors.New("a chart spans 100 years at most, from the year 1 on; give a later time"))
	case until.Year() > 9999:
		f.blame("until", errors.New("it is after the year 9999; give an earlier time"))
	}
	return since, until
}

package series

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// A survey reads up to surveyMessages, and looks for surveyBudget at most once it has found the latest.
	surveyMessages, surveyBudget = 1000, 1500 * time.Millisecond
	day                          = 24 * time.Hour
	// longestOpening bounds the span that a survey proposes.
	longestOpening = 30 * day
	// clockSlack is how far a creation may lie after its arrival, before the device's clock counts as wrong.
	clockSlack = day
)

// Survey is what a device's latest messages offer, and where a chart of them should open.
type Survey struct {
	Catalog
	// Messages counts those that were read. Whole is set if the device has no others.
	Messages int  `json:"messages"`
	Whole    bool `json:"whole"`
	// Uncreated counts those that have a number and no time of creation. A chart by creation leaves them out.
	Uncreated int `json:"uncreated"`
	// By is the time that was asked for. By default it is that of creation if most have one, or else of arrival.
	By config.MessageTime `json:"by"`
	// Since and Until hold the last numbers. They are absent if none has that time.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

type messageTimes struct{ created, received, stored time.Time }

var errEnough = errors.New("the survey has enough messages")

// SurveyOf heeds the query's tenant, device and topic, and its Until as a time of storing. Its By only chooses
// the time of the proposed span.
func SurveyOf(ctx context.Context, from Finder, query store.Query) (Survey, error) {
	survey := Survey{Catalog: newCatalog(), By: query.By}
	var times []messageTimes
	whole, err := walkLatest(ctx, from, store.Query{Tenant: query.Tenant, Device: query.Device, Topic: query.Topic, Until: query.Until}, func(m store.Message) {
		survey.Messages++
		if !survey.add(m.Topic, fieldsOf(m.Payload)) {
			return
		}
		times = append(times, messageTimes{m.CreatedAt(), m.ReceivedAt, m.StoredAt})
		if !m.HasCreated {
			survey.Uncreated++
		}
	})
	survey.Whole = whole && query.Until.IsZero()
	if 2*survey.Uncreated > len(times) {
		survey.By = cmp.Or(survey.By, config.TimeReceived)
	}
	survey.By = cmp.Or(survey.By, config.TimeCreated)
	if known := timesBy(times, survey.By); len(known) > 0 {
		survey.Since, survey.Until = opening(slices.MinFunc(known, time.Time.Compare), slices.MaxFunc(known, time.Time.Compare), survey.Whole)
	}
	return survey, err
}

// walkLatest goes by the time of storing, which always has an index. It reads one span at a time, since a
// query that is stopped gives nothing of what it has found.
func walkLatest(ctx context.Context, from Finder, query store.Query, visit func(store.Message)) (whole bool, _ error) {
	var reached *paging.Point
	var read int
	take := func(m store.Message, point paging.Point) error {
		if read == surveyMessages {
			return errEnough
		}
		visit(m)
		reached = &point
		read++
		return nil
	}
	err := from.FindMessages(ctx, query.On(paging.Request{Order: paging.Descending, Limit: 1}), take)
	if err != nil || reached == nil {
		return err == nil, err
	}
	walk, cancel := context.WithTimeout(ctx, surveyBudget)
	defer cancel()
	latest := timeOf(reached.Rank)
	for _, since := range []time.Time{latest.Add(-time.Hour), latest.Add(-day), latest.Add(-longestOpening), {}} {
		query.Since = since
		page := paging.Request{Order: paging.Descending, After: reached, Limit: surveyMessages + 1 - read}
		err := from.FindMessages(walk, query.On(page), func(m store.Message, point paging.Point) error {
			if err := walk.Err(); err != nil {
				return err
			}
			return take(m, point)
		})
		// A database gives up a little before the deadline.
		if deadline, _ := walk.Deadline(); err != nil && (errors.Is(err, errEnough) || time.Until(deadline) < surveyBudget/10) {
			return false, ctx.Err()
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

// timesBy leaves out the times of a clock that runs far ahead, unless there are no others.
func timesBy(all []messageTimes, by config.MessageTime) []time.Time {
	var sound, ahead []time.Time
	for _, times := range all {
		switch {
		case by == config.TimeStored:
			sound = append(sound, times.stored)
		case by == config.TimeReceived:
			sound = append(sound, times.received)
		case times.created.IsZero():
		case times.created.Sub(times.received) > clockSlack:
			ahead = append(ahead, times.created)
		default:
			sound = append(sound, times.created)
		}
	}
	if len(sound) == 0 {
		return ahead
	}
	return sound
}

// opening fits the span to all that a device has sent. Where it has sent more, the span is the next round length.
func opening(first, last time.Time, isAll bool) (since, until time.Time) {
	length := min(last.Sub(first), longestOpening)
	if !isAll {
		round := []time.Duration{time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, day, 2 * day, 4 * day, 7 * day, 14 * day, longestOpening}
		length = round[slices.IndexFunc(round, func(d time.Duration) bool { return d >= length })]
	}
	margin := length/100 + 2*time.Second
	return last.Add(-length - margin).Truncate(time.Second).UTC(), last.Add(margin).Truncate(time.Second).UTC()
}

package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// The defaults of Options.
const (
	DefaultMaxBatch  = 1000
	DefaultTimeout   = 15 * time.Second
	DefaultKeepMarks = 30 * 24 * time.Hour
)

const (
	largestBatch = 10_000
	// longestTransaction leaves time for the marks and the commit within MongoDB's limit of a minute.
	longestTransaction = 50 * time.Second
	// shortestKeepMarks is well above store.LateWrites, so the floor never passes a message that is unread.
	shortestKeepMarks = time.Hour
)

// Handler gives a batch of messages its effect.
type Handler func(ctx context.Context, batch []store.Message) error

// ErrNotNow is what a handler returns during an outage of its own. It counts against no message.
var ErrNotNow = errors.New("not now")

// Options configure an Instance. processor.Options documents them.
type Options struct {
	Backend Backend
	// Selection may have its tenants in any spelling and order.
	Selection     store.Selection
	StartAt       time.Time
	StartAtEnd    bool
	NoTransaction bool
	MaxBatch      int
	Timeout       time.Duration
	KeepMarks     time.Duration
	Logger        *slog.Logger

	// timing is zero but in tests.
	timing timing
}

// timing has the intervals that tests shorten.
type timing struct {
	// beat is the time between renewals of a lease, and lease is how long one lasts.
	beat, lease time.Duration
	// firstPause follows a message's first failure, and doubles with each further one.
	firstPause time.Duration
	// patience is how long a message may wait because of failures, its own or its device's.
	patience time.Duration
	// cleanUp is the time between deletions of old marks.
	cleanUp time.Duration
}

var usualTiming = timing{beat: time.Second, lease: 8 * time.Second, firstPause: 500 * time.Millisecond, patience: 25 * time.Second, cleanUp: 30 * time.Second}

// checked returns the options with their defaults.
func (o Options) checked() (_ Options, err error) {
	o.MaxBatch = cmp.Or(o.MaxBatch, DefaultMaxBatch)
	o.Timeout = cmp.Or(o.Timeout, DefaultTimeout)
	o.KeepMarks = cmp.Or(o.KeepMarks, DefaultKeepMarks)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	o.timing = cmp.Or(o.timing, usualTiming)
	switch {
	case o.MaxBatch < 1 || o.MaxBatch > largestBatch:
		return o, fmt.Errorf("a batch cannot have %d messages; give a number from 1 to %d", o.MaxBatch, largestBatch)
	case o.Timeout < 0:
		return o, fmt.Errorf("the time-out is %s; give a positive one", o.Timeout)
	case o.Timeout > longestTransaction && !o.NoTransaction:
		return o, fmt.Errorf("the time-out is %s, and MongoDB ends a transaction after a minute; give %s at most, and smaller batches if need be", o.Timeout, longestTransaction)
	case o.KeepMarks < shortestKeepMarks:
		return o, fmt.Errorf("marks cannot be kept for only %s; keep them for longer than the brokers keep their records, and for an hour at least", o.KeepMarks)
	case o.StartAtEnd && !o.StartAt.IsZero():
		return o, errors.New("a group cannot start both at the end and at a time; choose one")
	}
	o.Selection, err = normalSelection(o.Selection)
	return o, cmp.Or(err, store.CheckGroupName(o.Backend.ID().Name))
}

// normalSelection spells a selection in the one way in which instances compare it.
func normalSelection(given store.Selection) (store.Selection, error) {
	normal := store.Selection{Topic: given.Topic}
	if given.Topic != "" {
		if err := filter.Check(given.Topic); err != nil {
			return normal, fmt.Errorf("%.200q is no topic filter: %w", given.Topic, err)
		}
	}
	for _, text := range given.Tenants {
		tenant, err := envelope.ParseTenant(text)
		if err != nil {
			return normal, fmt.Errorf("cannot select the tenant %.80q: %w", text, err)
		}
		normal.Tenants = append(normal.Tenants, tenant.String())
	}
	slices.Sort(normal.Tenants)
	normal.Tenants = slices.Compact(normal.Tenants)
	return normal, nil
}

func sameSelection(a, b store.Selection) bool {
	return a.Topic == b.Topic && slices.Equal(a.Tenants, b.Tenants)
}

func describe(s store.Selection) string {
	tenants, topics := "all tenants", "all topics"
	if len(s.Tenants) > 0 {
		tenants = "the tenants " + strings.Join(s.Tenants, ", ")
	}
	if s.Topic != "" {
		topics = fmt.Sprintf("the topics %q", s.Topic)
	}
	return tenants + " and " + topics
}

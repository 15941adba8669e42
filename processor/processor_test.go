package processor_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
)

func TestWritesCommitWithTheMarksOrNotAtAll(t *testing.T) {
	t.Parallel()
	r := newRig(t, testenv.MongoURL(t))
	messages := readings("1", 0, 500)
	r.Put(messages...)
	calls := 0
	p, _ := r.start(func(ctx context.Context, batch []processor.Message) error {
		err := r.add(ctx, batch)
		calls++
		switch calls {
		case 2:
			return errors.New("too late")
		case 5:
			panic("far too late")
		case 6:
			return processor.ErrNotNow
		}
		return err
	})
	r.wantTotal(500)

	// A repair brings messages again, among new ones.
	var keys []store.Key
	for _, m := range messages[:100] {
		keys = append(keys, m.Key)
	}
	_, err := r.Remove(t.Context(), store.Shared(), keys)
	storetest.Must(t, err)
	r.Put(append(readings("1", 500, 510), messages[:100]...)...)
	testenv.Eventually(t, "the repaired messages", func() bool { return p.Status().TotalSkipped >= 100 && p.Status().TotalHandled == 510 })
	r.wantTotal(510)
	if s := p.Status(); s.TotalFailures != 2 || s.TotalSetAside != 0 || s.Partitions != 64 {
		t.Errorf("the status is %+v", s)
	}
}

func TestOptionsThatCannotWorkAreRefusedWithTheCure(t *testing.T) {
	t.Parallel()
	url := testenv.MongoURL(t)
	db, other := testenv.MongoDatabase(t, url), testenv.MongoDatabase(t, url)
	nothing := func(context.Context, []processor.Message) error { return nil }
	for words, change := range map[string]func(*processor.Options){
		"take both from the one mongo.Client": func(o *processor.Options) { o.State = other },
		"both Source":                         func(o *processor.Options) { o.State = nil },
		"use up to 63 letters":                func(o *processor.Options) { o.Group = "a b" },
		`called ""`:                           func(o *processor.Options) { o.Group = "" },
		`the tenant "acme"`:                   func(o *processor.Options) { o.Tenants = []string{"1", "acme"} },
		"no topic filter":                     func(o *processor.Options) { o.Topic = "1/#/x" },
		"choose one":                          func(o *processor.Options) { o.StartAt, o.StartAtEnd = time.Now(), true },
		"from 1 to 10000":                     func(o *processor.Options) { o.MaxBatch = -1 },
		"after a minute":                      func(o *processor.Options) { o.Timeout = time.Minute },
		"an hour at least":                    func(o *processor.Options) { o.KeepMarks = time.Minute },
	} {
		options := processor.Options{Group: "billing", Source: db, State: db}
		change(&options)
		wantWords(t, processor.Run(t.Context(), options, nothing), words)
	}
	wantWords(t, processor.Run(t.Context(), processor.Options{Group: "billing", Source: db, State: db}, nil), "needs a handler")
}

func TestAHandlerThatWritesThroughAnotherClientEndsTheInstance(t *testing.T) {
	t.Parallel()
	url := testenv.MongoURL(t)
	r := newRig(t, url)
	r.Put(readings("1", 0, 1)...)
	first := r.options
	r.connect(url)
	wantWords(t, processor.Run(t.Context(), first, r.add), "another MongoDB client", "NoTransaction")
}

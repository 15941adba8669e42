//go:build long

package prommetrics_test

import (
	"context"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
	"github.com/holdfast-mqtt/holdfast/processor/prommetrics"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestLongTheMetricsFollowTheStatus(t *testing.T) {
	db := storetest.New(t, "mongo")
	db.Put(storetest.Messages(0, 3)...)
	source := testenv.MongoDatabase(t, db.URL)
	p, err := processor.New(processor.Options{Group: "billing", Source: source, State: source}, func(context.Context, []processor.Message) error { return nil })
	storetest.Must(t, err)
	collector := prommetrics.New(p)
	shows := func(handled, partitions, degraded string) bool {
		return testutil.CollectAndCompare(collector, strings.NewReader(`# HELP holdfast_processor_handled_total Messages that have taken effect.
# TYPE holdfast_processor_handled_total counter
holdfast_processor_handled_total `+handled+`
# HELP holdfast_processor_partitions How many of the group's 64 partitions this instance works on.
# TYPE holdfast_processor_partitions gauge
holdfast_processor_partitions `+partitions+`
# HELP holdfast_processor_degraded 1 while Status has an error.
# TYPE holdfast_processor_degraded gauge
holdfast_processor_degraded `+degraded+"\n"), "holdfast_processor_handled_total", "holdfast_processor_partitions", "holdfast_processor_degraded") == nil
	}
	if !shows("0", "0", "1") {
		t.Error("a processor that does not run looks well")
	}
	storetest.Start(t, p.Run)
	testenv.Eventually(t, "three handled messages", func() bool { return shows("3", "64", "0") })
	if problems, err := testutil.CollectAndLint(collector); err != nil || len(problems) > 0 {
		t.Errorf("%v, %v", problems, err)
	}
}

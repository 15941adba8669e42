//go:build long

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
)

func TestLongARealGroupIsOperatedThroughTheCommands(t *testing.T) {
	s, url := newSite(t), testenv.StartMongod(t).URL()
	s = s.initialized("--store", url)
	s = s.withEnv("HOLDFAST_CONFIG=" + s.write("brief.yaml", "store: {keep: 1s}\nchannels: {telemetry: {retention: {age: 1s}}}"))
	up := s.up()
	source := testenv.MongoDatabase(t, url)
	state := source.Client().Database("books")
	totals := state.Collection("totals")

	// Each message's ID is a power of ten, so the total shows how often each has taken effect.
	var mended atomic.Bool
	handle := func(ctx context.Context, batch []processor.Message) error {
		for _, m := range batch {
			amount := map[string]int{"1": 1, "10": 10, "100": 100, "1000": 1000}[m.ID]
			if amount == 100 || amount == 10 && !mended.Load() {
				return errors.New("no tariff for " + m.ID)
			}
			if _, err := totals.UpdateByID(ctx, "all", bson.M{"$inc": bson.M{"sum": amount}}, options.UpdateOne().SetUpsert(true)); err != nil {
				return err
			}
		}
		return nil
	}
	start := func() (stop func()) {
		return storetest.Start(t, func(ctx context.Context) error {
			return processor.Run(ctx, processor.Options{Group: "billing", Source: source, State: state, Logger: new(storetest.Log).Logger()}, handle)
		})
	}
	awaitTotal := func(sum int) {
		t.Helper()
		testenv.Eventually(t, fmt.Sprint("the total ", sum), func() bool {
			return totals.FindOne(t.Context(), bson.M{"sum": sum}).Err() == nil
		})
	}

	stop := start()
	s.until(`"state":"books","status":"running","instances":1`, "processors", "--json")
	for _, id := range []string{"1", "10", "100"} {
		s.ok("certs", "issue", "meter-"+id, "--tenant", "1")
		s.ok("pub", "--tenant", "1", "--name", "meter-"+id, "--id", id, "{}")
	}
	s.until(`"setAside":2`, "processors", "--json")
	s.ok("backup", "backup.tar.zst", "--no-keys", "--test")
	s.start("status").exits(0, "processor group books/billing: 2 set aside")
	s.start("processors", "remove", "billing", "--yes").exits(exitFailure, "stop all its instances")
	var key string
	for line := range strings.Lines(s.ok("processors", "show", "billing")) {
		if strings.HasSuffix(line, "no tariff for 100\n") {
			key = strings.Fields(line)[1]
		}
	}
	s.start("processors", "dismiss", "billing", "--key", key, "--yes").exits(0, "has carried out the dismissal")
	s.until(`"setAside":1`, "processors", "--json")
	mended.Store(true)
	s.start("processors", "retry", "billing").exits(0, "has carried out the retry")
	awaitTotal(11)
	s.until(`"setAside":0`, "processors", "--json")

	// The newest message comes last in a reading from the start, so the others have been passed over by then.
	s.start("processors", "reset", "billing", "--yes").exits(0, "has carried out the reset")
	s.ok("pub", "--tenant", "1", "--name", "meter-1", "--id", "1000", "{}")
	awaitTotal(1011)

	stop()
	s.until(`"status":"stopped"`, "processors", "--json")
	s.start("processors", "reset", "billing", "--forget", "--yes").exits(0, "at its next start")
	stop = start()
	awaitTotal(2022)
	stop()

	s.ok("pub", "--tenant", "1", "--name", "meter-1", "--id", "2", "{}")
	// pub returns before the message is stored, and retention already waits for the older ones.
	s.until(`"id":"2"`, "messages", "--json")
	up.awaits("retention waits for a processor group")
	s.until("cause: processor group books/billing: no instance runs", "status")
	want(t, "the messages that retention has left", len(s.rows("messages")), 5)
	s.ok("processors", "remove", "billing", "--yes")
	s.until("no messages", "messages")
	up.stop()
}

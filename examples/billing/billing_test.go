// Run this test with "go test -tags long". A plain "go test" leaves it out, since it takes some ten seconds.
// To have it always run in your copy, delete the go:build line here and in mongo_test.go.

//go:build long

package main

import (
	"context"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/holdfasttest"
)

var (
	march = time.Date(2026, time.March, 31, 23, 59, 0, 0, time.UTC)
	april = march.Add(time.Hour)
)

func TestLongEachReadingIsBilledOnce(t *testing.T) {
	site := holdfasttest.Start(t, holdfasttest.WithMongoDB(mongoURL(t)))
	holdfast, billing := site.Databases(t)
	kitchen, garage := site.Device(t, "1", "kitchen"), site.Device(t, "2", "garage")

	stop := startService(t, holdfast, billing)
	publish(t, kitchen, "energy", 1, march, 100)
	publish(t, kitchen, "energy", 1, march, 100) // sent twice
	publish(t, kitchen, "forecast", 2, march, 5000)
	publish(t, kitchen, "energy", 3, april, 30)
	publish(t, garage, "energy", 1, march, 7)
	site.WaitMessages(t, 4)
	awaitInvoice(t, billing, invoiceKey{"1", "kitchen", "2026-03"}, usage{Readings: 1, WattHours: 100})
	awaitInvoice(t, billing, invoiceKey{"1", "kitchen", "2026-04"}, usage{Readings: 1, WattHours: 30})
	awaitInvoice(t, billing, invoiceKey{"2", "garage", "2026-03"}, usage{Readings: 1, WattHours: 7})

	// What comes while the service is down is billed afterwards. The kitchen's bad reading is tried for some
	// seconds and then set aside. Its next reading waits for that, and the garage's does not.
	stop()
	publish(t, kitchen, "energy", 4, march, -40)
	publish(t, kitchen, "energy", 5, march, 11)
	publish(t, garage, "energy", 2, march, 2)
	site.WaitMessages(t, 7)
	startService(t, holdfast, billing)
	startService(t, holdfast, billing)
	awaitInvoice(t, billing, invoiceKey{"2", "garage", "2026-03"}, usage{Readings: 2, WattHours: 9})
	awaitInvoice(t, billing, invoiceKey{"1", "kitchen", "2026-03"}, usage{Readings: 2, WattHours: 111})
}

// startService runs one instance until stop is called or the test ends.
func startService(t *testing.T, holdfast, billing *mongo.Database) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := bill(ctx, holdfast, billing); err != nil && ctx.Err() == nil {
			t.Error(err)
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func publish(t *testing.T, meter *client.Client, kind string, id int64, created time.Time, wattHours int64) {
	t.Helper()
	message := client.Message{Topic: meter.Topic(kind), ID: envelope.FromInt64(id), Created: created, Body: reading{wattHours}}
	if _, err := meter.Publish(t.Context(), message); err != nil {
		t.Fatal(err)
	}
	if err := meter.Flush(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func awaitInvoice(t *testing.T, billing *mongo.Database, key invoiceKey, want usage) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		var got usage
		err := billing.Collection("invoices").FindOne(t.Context(), key).Decode(&got)
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("the invoice %+v has %+v (%v), want %+v", key, got, err, want)
		}
	}
}

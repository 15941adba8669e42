package main

import (
	"context"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/processor"
)

// reading is what a meter publishes: the energy used since its last reading.
type reading struct {
	WattHours int64 `json:"wattHours"`
}

// invoiceKey selects one meter's invoice for one month.
type invoiceKey struct {
	Tenant string `bson:"tenant"`
	Meter  string `bson:"meter"`
	Month  string `bson:"month"`
}

// usage is what an invoice counts.
type usage struct {
	Readings  int64 `bson:"readings"`
	WattHours int64 `bson:"wattHours"`
}

// bill reads Holdfast's database and keeps the invoices in its own, until ctx ends.
func bill(ctx context.Context, holdfast, billing *mongo.Database) error {
	invoices := billing.Collection("invoices")
	// This also creates the collection, which a transaction cannot do on shards.
	_, err := invoices.Indexes().CreateOne(ctx, mongo.IndexModel{
		Keys:    bson.D{{Key: "tenant", Value: 1}, {Key: "meter", Value: 1}, {Key: "month", Value: 1}},
		Options: options.Index().SetUnique(true),
	})
	if err != nil {
		return fmt.Errorf("cannot prepare the invoices: %w", err)
	}
	group := processor.Options{Group: "billing", Source: holdfast, State: billing, Topic: "+/+/telemetry/energy"}
	return processor.Run(ctx, group, func(ctx context.Context, batch []processor.Message) error {
		return addReadings(ctx, invoices, batch)
	})
}

// addReadings needs no care for duplicates or crashes: what it writes with ctx commits together with the
// batch's marks. After an error nothing commits, and the message at fault is found and set aside.
func addReadings(ctx context.Context, invoices *mongo.Collection, batch []processor.Message) error {
	var updates []mongo.WriteModel
	for _, message := range batch {
		var r reading
		if err := message.Decode(&r); err != nil {
			return err
		}
		if r.WattHours < 0 {
			return fmt.Errorf("a reading of %d Wh is negative", r.WattHours)
		}
		// The meter's own time decides, so a reading that comes late is still billed in its month.
		key := invoiceKey{Tenant: message.Tenant, Meter: message.Client, Month: message.CreatedAt.Format("2006-01")}
		add := bson.D{{Key: "$inc", Value: usage{Readings: 1, WattHours: r.WattHours}}}
		updates = append(updates, mongo.NewUpdateOneModel().SetFilter(key).SetUpdate(add).SetUpsert(true))
	}
	_, err := invoices.BulkWrite(ctx, updates)
	return err
}

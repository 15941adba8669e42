// Package shop stands for a user's program, in a module of its own.
package shop

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/processor"
)

// Sale is what a till publishes.
type Sale struct {
	Cents int `json:"cents"`
}

// Run adds each sale to its till's total, until ctx ends.
func Run(ctx context.Context, source, state *mongo.Database) error {
	group := processor.Options{Group: "shop", Source: source, State: state}
	return processor.Run(ctx, group, func(ctx context.Context, batch []processor.Message) error {
		for _, message := range batch {
			var sale Sale
			if err := message.Decode(&sale); err != nil {
				return err
			}
			add := bson.M{"$inc": bson.M{"cents": sale.Cents}}
			if _, err := state.Collection("totals").UpdateByID(ctx, message.Client, add, options.UpdateOne().SetUpsert(true)); err != nil {
				return err
			}
		}
		return nil
	})
}

package mongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// NewCommandInserter works on Holdfast's database through a user's own client. It does not reach the server.
func NewCommandInserter(source *mongo.Database) store.CommandInserter {
	own := openGroupDatabase(source.Client(), source.Name(), "read").Database
	return commands{&commandCalls{caller: plainCaller{&database{Database: own, meta: own.Collection("meta")}}}, new(clock)}
}

// plainCaller passes the driver's errors on as they are, since Blame goes by their types and labels.
type plainCaller struct{ db *database }

func (c plainCaller) brief(ctx context.Context, bytes int, call step) error {
	return c.db.timed(ctx, bytes, call)
}

func (c plainCaller) scan(ctx context.Context, call func(context.Context, *database) error) error {
	return call(ctx, c.db)
}

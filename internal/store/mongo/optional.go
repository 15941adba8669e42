package mongo

import (
	"context"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// isOptional is true of the collections that a user whose rights name each collection may lack.
func isOptional(place store.Place) bool { return place == store.Dismissed() || place == reportsPlace }

// unlessHidden takes an optional collection for empty if the user may not read it, so that such a user can go
// on storing. An entry of failed that a replay brings back then needs dismissing again, and a backup has no group's report.
func unlessHidden(place store.Place, err error) error {
	if isOptional(place) && isDenied(err) {
		return nil
	}
	return err
}

// showsDocuments is false while an optional collection is empty, or not for this user.
func (c *connection) showsDocuments(ctx context.Context, place store.Place) (shows bool, err error) {
	err = c.read(ctx, func(ctx context.Context, db *database) error {
		err := db.at(place).FindOne(ctx, bson.D{}).Err()
		shows = err == nil
		return unlessHidden(place, orNone(err))
	})
	return shows, err
}

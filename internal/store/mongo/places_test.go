package mongo_test

import (
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestOwnDatabaseByNameIsTheSharedPlace(t *testing.T) {
	t.Parallel()
	db := storetest.Open(t, "mongodb://127.0.0.1:1/plant")
	places := db.Configured(store.Tenants{"1": {Database: "plant"}, "2": {Database: "plant", Collection: "acme"}})
	if len(places.Tenants) != 1 || places.Of("2").Place != (store.Place{Collection: "acme"}) {
		t.Errorf("the places are %+v", places)
	}
}

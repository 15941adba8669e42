package mongo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// loadMeta adds the records that the database lacks, and merges the others.
func (l loader) loadMeta(ctx context.Context, from io.Reader) error {
	var dumpedRules string
	err := eachChunk(from, func(documents []bson.Raw) error {
		documents = slices.DeleteFunc(documents, func(document bson.Raw) bool {
			id, _ := document.Lookup("_id").StringValueOK()
			if id == rulesRecord {
				dumpedRules, _ = document.Lookup("list").StringValueOK()
			}
			return id == rulesRecord
		})
		err := withRetries(ctx, func() error { return firstRefusal(l.insertWhole(ctx, documents)) })
		for i := 0; i < len(documents) && err == nil; i++ {
			err = l.mergeRecord(ctx, documents[i])
		}
		return err
	})
	if err != nil {
		return err
	}
	history, err := store.ParseRuleHistory(dumpedRules)
	if err != nil {
		return err
	}
	return l.store.AddEarlierRules(ctx, history)
}

// mergeRecord joins a dumped document of meta with the one that the database has already.
func (l loader) mergeRecord(ctx context.Context, document bson.Raw) error {
	switch id, _ := document.Lookup("_id").StringValueOK(); id {
	case "places":
		var dumped store.Places
		if err := bson.Unmarshal(document, &dumped); err != nil {
			return fmt.Errorf("cannot read the record of places: %w", err)
		}
		return l.mergePlaces(ctx, dumped)
	case "purges":
		var dumped []purge.Purge
		list, _ := document.Lookup("list").StringValueOK()
		if err := json.Unmarshal([]byte(list), &dumped); err != nil {
			return fmt.Errorf("cannot read the record of purges: %w", err)
		}
		return l.store.AddPurges(ctx, dumped...)
	}
	return nil
}

func (l loader) mergePlaces(ctx context.Context, dumped store.Places) error {
	const attempts = 100
	for range attempts {
		live, err := l.store.CurrentPlaces(ctx)
		if err != nil {
			return err
		}
		next, saved := unitePlaces(live, dumped), true
		if next.Revision == live.Revision {
			return nil
		}
		err = l.store.conn.write(ctx, 0, func(ctx context.Context, db *database) error {
			result, err := db.meta.ReplaceOne(ctx, append(doc("_id", "places"), doc("revision", live.Revision)...), next)
			saved = err == nil && result.MatchedCount > 0
			return err
		})
		if err != nil {
			return err
		} else if saved {
			_, err = l.store.CurrentPlaces(ctx) // the replay must not go by the record before
			return err
		}
	}
	return errors.New("other processes keep changing the record of places; try again")
}

// unitePlaces goes by the later record, and keeps the other's places in the look-up for duplicates.
func unitePlaces(later, earlier store.Places) store.Places {
	if earlier.Revision > later.Revision {
		later, earlier = earlier, later
	}
	united := store.Places{Revision: later.Revision, Tenants: map[string]store.Home{}}
	maps.Copy(united.Tenants, later.Tenants)
	for _, tenant := range slices.AppendSeq(slices.Collect(maps.Keys(later.Tenants)), maps.Keys(earlier.Tenants)) {
		for _, place := range earlier.Of(tenant).All() {
			if home := united.Of(tenant); !slices.Contains(home.All(), place) {
				home.Earlier = append(slices.Clone(home.Earlier), place)
				united.Tenants[tenant], united.Revision = home, later.Revision+1
			}
		}
	}
	return united
}

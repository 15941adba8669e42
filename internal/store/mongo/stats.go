package mongo

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Count implements store.Reader. It counts in the direction of flow, so that a message on the move
// is in at least one of the figures.
func (s *Store) Count(ctx context.Context) (counts store.Counts, err error) {
	backlog, err := s.Backlog(ctx)
	if err != nil {
		return counts, err
	}
	counts.Inbox = backlog.Messages
	err = s.conn.scan(ctx, func(ctx context.Context, db *database) (err error) {
		counts.Failed, err = db.failed.CountDocuments(ctx, bson.D{})
		if err != nil {
			return err
		}
		messages, err := s.messageList(ctx, "")
		if err != nil {
			return err
		}
		for _, place := range messages.places {
			count, err := db.at(place).CountDocuments(ctx, bson.D{})
			if err != nil {
				return failedAt(place, err)
			}
			counts.Messages += count
		}
		return nil
	})
	return counts, err
}

// Stats implements store.Reader.
func (s *Store) Stats(ctx context.Context) (stats store.Stats, err error) {
	stats.Inbox, err = s.Backlog(ctx)
	if err != nil {
		return stats, err
	}
	err = s.conn.read(ctx, func(ctx context.Context, db *database) (err error) {
		// A count by majority would scan the collection.
		stats.Failed, err = s.conn.cluster.estimate(ctx, db.failed)
		if err != nil {
			return err
		}
		stats.Messages, err = s.conn.cluster.estimate(ctx, db.messages)
		if err != nil {
			return err
		}
		var duplicates struct {
			Count int64 `bson:"count"`
		}
		if err := orNone(db.counters.FindOne(ctx, doc("_id", "duplicates")).Decode(&duplicates)); err != nil {
			return err
		}
		var pruned struct {
			Messages int64 `bson:"messages"`
			Failed   int64 `bson:"failed"`
		}
		if err := orNone(db.counters.FindOne(ctx, doc("_id", "pruned")).Decode(&pruned)); err != nil {
			return err
		}
		stats.Pruned, stats.PrunedFailed = pruned.Messages, pruned.Failed
		stats.Duplicates, stats.Members = duplicates.Count, s.conn.cluster.members(ctx, db)
		stats.Workers, err = workers(ctx, db)
		return err
	})
	if err == nil {
		stats.Canaries, err = s.Canaries(ctx)
	}
	if err == nil {
		err = s.countOwnPlaces(ctx, &stats)
	}
	stats.Estimated = true
	stats.Warnings = slices.Concat(s.conn.warnings.all(), stats.Warnings)
	return stats, err
}

// Disk implements store.Reader.
func (s *Store) Disk(ctx context.Context) (store.Disk, error) {
	var sizes struct {
		Used float64 `bson:"fsUsedSize"`
		Size float64 `bson:"fsTotalSize"`
	}
	err := s.conn.read(ctx, func(ctx context.Context, db *database) error {
		return db.RunCommand(ctx, doc("dbStats", 1)).Decode(&sizes)
	})
	return store.Disk{Used: int64(sizes.Used), Size: int64(sizes.Size)}, err
}

// countOwnPlaces warns of a place that does not answer, for the rest of the store works without it.
func (s *Store) countOwnPlaces(ctx context.Context, stats *store.Stats) error {
	messages, err := s.messageList(ctx, "")
	if err != nil {
		return err
	}
	const atOnce, timeout = 8, 2 * time.Second
	db, own := s.conn.db.Load(), messages.places[1:]
	counts, faults, slots := make([]int64, len(own)), make([]error, len(own)), make(chan struct{}, atOnce)
	var counting sync.WaitGroup
	for i, place := range own {
		slots <- struct{}{}
		counting.Go(func() {
			defer func() { <-slots }()
			ctx, cancel := context.WithTimeout(ctx, db.pace.Allow(2, timeout))
			defer cancel()
			counts[i], faults[i] = s.conn.cluster.estimate(ctx, db.at(place))
		})
	}
	counting.Wait()
	for i, place := range own {
		stats.Messages += counts[i]
		if faults[i] != nil {
			stats.LacksPlace = true
			stats.Warnings = append(stats.Warnings, fmt.Sprintf("the count leaves out %s: %v", place, s.conn.explain(forbidden(place, faults[i]))))
		}
	}
	return nil
}

package mongo

import (
	"cmp"
	"context"
	"hash/crc32"
	"io"
	"slices"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// A part of a dump is one collection's documents, one after the other. These collections come first and
// the messages last. That is the order in which messages move, so one that moves meanwhile is in at least
// one part.
var dumpedFirst = []string{"inbox", "failed", store.Dismissed().Collection, "meta", "subscriptions", store.ProcessorsCollection}

// Kind implements store.Dumper.
func (s *Store) Kind() string { return "mongodb" }

// Dump implements store.Dumper.
func (s *Store) Dump(ctx context.Context, _ string, add func(string, func(io.Writer) (store.Tally, error)) error) error {
	dump := func(place store.Place) error {
		return add(place.String(), func(to io.Writer) (store.Tally, error) { return s.dumpPlace(ctx, place, bson.D{}, to) })
	}
	for _, name := range dumpedFirst {
		place := store.Place{Collection: name}
		wanted, err := true, error(nil)
		if isOptional(place) {
			wanted, err = s.conn.showsDocuments(ctx, place)
		}
		if wanted {
			err = dump(place)
		}
		if err != nil {
			return err
		}
	}
	places, err := s.CurrentPlaces(ctx)
	if err != nil {
		return err
	}
	parts, err := s.conn.usedCommandParts(ctx, places)
	if err != nil {
		return err
	}
	for _, part := range parts {
		if err := add(part.name, func(to io.Writer) (store.Tally, error) { return s.dumpPlace(ctx, part.place, part.own(), to) }); err != nil {
			return err
		}
	}
	for _, place := range places.For("") {
		if err := dump(place); err != nil {
			return err
		}
	}
	return nil
}

// dumpPlace takes all of the inbox, whatever the filter.
func (s *Store) dumpPlace(ctx context.Context, place store.Place, filter bson.D, to io.Writer) (tally store.Tally, err error) {
	write := func(document bson.Raw) error {
		tally.Count++
		tally.Digest += uint64(crc32.ChecksumIEEE(document))
		_, err := to.Write(document)
		return err
	}
	if place == inboxPlace {
		err = s.dumpInbox(ctx, write)
	} else {
		err = s.eachDocument(ctx, place, filter, write)
	}
	return tally, err
}

func (s *Store) dumpInbox(ctx context.Context, write func(bson.Raw) error) error {
	whole := func(filter bson.D, found func(bson.Raw) error) error {
		return s.eachDocument(ctx, inboxPlace, filter, found)
	}
	keys := func(found func(bson.Raw) error) error {
		return s.conn.scan(ctx, func(ctx context.Context, db *database) error {
			return find(ctx, db.at(inboxPlace), bson.D{}, keysOnly(), found)
		})
	}
	return eachBatch(whole, keys, write)
}

// eachDocument goes by _id, in which order no document comes twice.
func (s *Store) eachDocument(ctx context.Context, place store.Place, filter bson.D, write func(bson.Raw) error) error {
	var writeErr error
	err := s.conn.scan(ctx, func(ctx context.Context, db *database) error {
		cursor, err := db.at(place).Find(ctx, filter, options.Find().SetSort(doc("_id", 1)).SetBatchSize(5000))
		if err != nil {
			return err
		}
		defer func() { _ = cursor.Close(ctx) }()
		for writeErr == nil && cursor.Next(ctx) {
			writeErr = write(cursor.Current)
		}
		return cursor.Err()
	})
	return cmp.Or(writeErr, err)
}

// Occupied implements store.Dumper.
func (s *Store) Occupied(ctx context.Context) (occupied bool, err error) {
	places, err := s.CurrentPlaces(ctx)
	if err != nil {
		return false, err
	}
	for _, place := range slices.Concat(places.For(""), []store.Place{failedPlace, inboxPlace}) {
		occupied, err := s.conn.hasDocuments(ctx, place)
		if err != nil || occupied {
			return occupied, err
		}
	}
	parts, err := s.conn.usedCommandParts(ctx, places)
	return len(parts) > 0, err
}

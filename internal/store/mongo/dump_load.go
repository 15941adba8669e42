package mongo

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// maxDumpedBytes is the largest document that MongoDB keeps.
	maxDumpedBytes = 16<<20 + 16<<10
	loadAttempts   = 5
	// No tenant's collection has a dot in its name. The time of making follows, in a form that sorts.
	scratchPrefix = "restoretest."
	scratchTime   = "20060102T150405.000000000"
	scratchLife   = 7 * 24 * time.Hour
)

// Load implements store.Dumper. It adds the documents that are missing, and merges the records of places and purges.
func (s *Store) Load(ctx context.Context, part string, from io.Reader, purges purge.Set) (setAside string, err error) {
	if part == store.CommandsPart || part == store.DevicesPart {
		return "", s.loadCommandPart(ctx, part, from, purges)
	}
	place := store.Place{Collection: part}
	if !slices.Contains(dumpedFirst, part) && place != store.Shared() {
		if database, collection, both := strings.Cut(part, "."); both {
			place, err = store.Place{Database: database, Collection: collection}, config.CheckDatabaseName(database)
		}
		err = errors.Join(err, config.CheckCollectionName(place.Collection))
		if err != nil {
			return "", fmt.Errorf("%q is no place for messages: %w", part, err)
		}
		if err := s.backend.Prepare(ctx, place); err != nil {
			return "", err
		}
	}
	if err := s.Check(ctx); err != nil {
		return "", err
	}
	// Dedupe goes by the store's record, and may be taking the inbox's batches as they come.
	if err := s.AddPurges(ctx, purges.List()...); err != nil {
		return "", err
	}
	// Every dump begins with the inbox. A later time would cast doubt on the commands that come during the restore.
	if place == inboxPlace {
		if err := withRetries(ctx, func() error { return s.noteRestore(ctx) }); err != nil {
			return "", err
		}
	}
	load := loader{store: s, into: place}
	if place == metaPlace {
		return "", load.loadMeta(ctx, from)
	}
	if place != failedPlace && slices.Contains(dumpedFirst, part) {
		return "", load.loadAsItIs(ctx, from)
	}
	unwanted, err := s.Purges(ctx)
	if err != nil {
		return "", err
	}
	return "", eachChunk(from, func(documents []bson.Raw) error {
		if len(unwanted) > 0 {
			documents = slices.DeleteFunc(documents, func(document bson.Raw) bool { return unwanted.Covers(subjectOf(document)) })
		}
		if err := withRetries(ctx, func() error { return s.conn.write(ctx, 0, stampRestore) }); err != nil {
			return err
		}
		return withRetries(ctx, func() error { return load.mergeMessages(ctx, documents) })
	})
}

func (s *Store) loadCommandPart(ctx context.Context, part string, from io.Reader, purges purge.Set) error {
	if err := s.AddPurges(ctx, purges.List()...); err != nil {
		return err
	}
	unwanted, err := s.Purges(ctx)
	if err != nil {
		return err
	}
	// The database may have been dropped a moment ago.
	s.commands.calls.laidOutAt.Store(nil)
	load := commandLoader{s.commands, &s.conn.warnings, unwanted}
	if part == store.DevicesPart {
		return load.loadDevices(ctx, from)
	}
	return load.loadCommands(ctx, from)
}

// restoredRecord is the document of meta that says when a restore last added messages. Those keep their old
// storedAt, so a processor group that catches up by that time has to know.
const restoredRecord = "restored"

type restoreStamp struct {
	At time.Time `bson:"at"`
}

func stampRestore(ctx context.Context, db *database) error {
	_, err := db.meta.UpdateByID(ctx, restoredRecord, doc("$currentDate", doc("at", true)), options.UpdateOne().SetUpsert(true))
	return err
}

// TryLoad implements store.Dumper. Its scratch place is a collection, which needs no further privilege.
func (s *Store) TryLoad(ctx context.Context, _ string, from io.Reader) (tally store.Tally, err error) {
	scratchAt := func(at time.Time) string { return scratchPrefix + at.UTC().Format(scratchTime) }
	place := store.Place{Collection: scratchAt(time.Now())}
	defer func() {
		err = errors.Join(err, s.conn.write(context.WithoutCancel(ctx), 0, func(ctx context.Context, db *database) error {
			// A test that was killed has left its collection.
			abandoned := append(doc("$gt", scratchPrefix), doc("$lt", scratchAt(time.Now().Add(-scratchLife)))...)
			names, err := db.ListCollectionNames(ctx, doc("name", abandoned))
			for _, name := range append(names, place.Collection) {
				err = errors.Join(err, db.Collection(name).Drop(ctx))
			}
			return err
		}))
	}()
	load := loader{store: s, into: place}
	if err := load.loadAsItIs(ctx, from); err != nil {
		return tally, err
	}
	return s.dumpPlace(ctx, place, bson.D{}, io.Discard)
}

// loader puts one part of a dump into its collection.
type loader struct {
	store *Store
	into  store.Place
}

// loadAsItIs is for collections in which a key that is taken means the same document.
func (l loader) loadAsItIs(ctx context.Context, from io.Reader) error {
	return eachChunk(from, func(documents []bson.Raw) error {
		return withRetries(ctx, func() error { return firstRefusal(l.insertWhole(ctx, documents)) })
	})
}

func (l loader) insertWhole(ctx context.Context, documents []bson.Raw) ([]store.Outcome, error) {
	return l.store.conn.insert(ctx, l.into, len(documents), func(dst []byte, i int) []byte {
		return append(dst, documents[i][4:len(documents[i])-1]...)
	})
}

// withRetries repeats a write, since a restore may have run for hours.
func withRetries(ctx context.Context, write func() error) error {
	for attempt := 1; ; attempt++ {
		err := write()
		final := err == nil || store.IsPermanent(err) || errors.Is(err, store.ErrRefused) || attempt == loadAttempts
		if final || !store.Sleep(ctx, time.Duration(attempt)*time.Second) {
			return err
		}
	}
}

func eachChunk(from io.Reader, visit func([]bson.Raw) error) error {
	source := bufio.NewReader(from)
	for {
		documents, err := readDocuments(source)
		if err != nil || len(documents) == 0 {
			return err
		}
		if err := visit(documents); err != nil {
			return err
		}
	}
}

// readDocuments returns about as many as one command takes, and none at the end.
func readDocuments(from *bufio.Reader) (documents []bson.Raw, _ error) {
	for bytes := 0; bytes < maxCommandBytes && len(documents) < maxCommandDocuments; {
		head, err := from.Peek(4)
		if len(head) == 0 && errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("a document is cut short: %w", err)
		}
		size := int(binary.LittleEndian.Uint32(head))
		if size < 5 || size > maxDumpedBytes {
			return nil, fmt.Errorf("no document has %d bytes; use another backup", size)
		}
		document := make(bson.Raw, size)
		if _, err := io.ReadFull(from, document); err != nil {
			return nil, fmt.Errorf("a document is cut short: %w", err)
		}
		documents, bytes = append(documents, document), bytes+size
	}
	return documents, nil
}

package mongo

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// commands implements store.CommandStore. It reads and writes by majority throughout, since what a device is sent
// must not rest on anything that a failover can undo.
type commands struct {
	calls *commandCalls
	clock *clock
}

// commandRecord is a document in store.CommandRecordsCollection.
type commandRecord struct {
	Name     string `bson:"_id"`
	Revision string `bson:"revision"`
	Text     string `bson:"text"`
}

// CommandRecord implements store.CommandInserter.
func (s commands) CommandRecord(ctx context.Context, name string) (revision, text string, err error) {
	var record commandRecord
	err = s.calls.call(outsideTransaction(ctx), func(ctx context.Context, db *database) error {
		return orNone(db.at(commandRecordsPlace).FindOne(ctx, doc("_id", name)).Decode(&record))
	})
	return record.Revision, record.Text, err
}

// SaveCommandRecord implements store.CommandStore.
func (s commands) SaveCommandRecord(ctx context.Context, name, oldRevision, text string) (saved bool, err error) {
	replace := replacement(name, oldRevision, commandRecord{name, store.NewRevision(), text})
	err = s.calls.add(ctx, len(text), func(ctx context.Context, db *database) error {
		count, err := swapAll(ctx, db.at(commandRecordsPlace), []mongo.WriteModel{replace})
		saved = count == 1
		return err
	})
	return saved, err
}

func withRevision(id, revision string) bson.D {
	return bson.D{{Key: "_id", Value: id}, {Key: "revision", Value: revision}}
}

// replacement adds the document if the old revision is empty. If there is one already, that finds the _id taken.
func replacement[T commandRecord | *deviceDocument](id, oldRevision string, document T) mongo.WriteModel {
	return mongo.NewReplaceOneModel().SetFilter(withRevision(id, oldRevision)).SetReplacement(document).SetUpsert(oldRevision == "")
}

// swapAll counts the writes that have taken effect.
func swapAll(ctx context.Context, c *mongo.Collection, writes []mongo.WriteModel) (int, error) {
	result, err := c.BulkWrite(ctx, writes, options.BulkWrite().SetOrdered(false))
	if _, err := takenIDs(err); err != nil {
		return 0, err
	}
	return int(result.MatchedCount + result.UpsertedCount), nil
}

func keysOf(list []store.Command) []string {
	keys := make([]string, len(list))
	for i := range list {
		keys[i] = list[i].Key
	}
	return keys
}

// InsertCommands implements store.CommandInserter.
func (s commands) InsertCommands(ctx context.Context, list []store.Command) ([]bool, error) {
	taken, err := s.knownToBeTaken(ctx, list)
	if err != nil {
		return nil, err
	}
	revision := store.NewRevision()
	for next := 0; next < len(list); {
		// The driver would split a larger call, and a later part's result would hide an earlier write-concern error.
		var documents []bson.Raw
		var indexes []int
		bytes := 0
		for ; next < len(list) && bytes < maxCommandBytes; next++ {
			if !taken[next] {
				document := encodeCommand(&list[next], revision)
				documents, indexes = append(documents, document), append(indexes, next)
				bytes += len(document)
			}
		}
		if len(documents) == 0 {
			break
		}
		err := s.calls.add(ctx, bytes, func(ctx context.Context, db *database) error {
			_, err := db.at(commandsPlace).InsertMany(ctx, documents, options.InsertMany().SetOrdered(false))
			if inTransaction(ctx) {
				return err
			}
			duplicates, err := takenIDs(err)
			for _, i := range duplicates {
				taken[indexes[i]] = true
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	for i := range list {
		if !taken[i] {
			list[i].Revision = revision
		}
	}
	return taken, nil
}

// knownToBeTaken marks the repeats within a list. In a transaction, which a duplicate key would abort, it looks in the store too.
func (s commands) knownToBeTaken(ctx context.Context, list []store.Command) (taken []bool, err error) {
	known := map[string]revisions{}
	if inTransaction(ctx) {
		err = s.calls.call(ctx, func(ctx context.Context, db *database) (err error) {
			known, err = revisionsOf(ctx, db.at(commandsPlace), keysOf(list))
			return err
		})
	}
	taken = make([]bool, len(list))
	for i := range list {
		_, taken[i] = known[list[i].Key]
		known[list[i].Key] = revisions{}
	}
	return taken, err
}

var errSwapUnknown = errors.New("other processes have changed the same commands so soon that the result is not known; try again")

// SwapCommands implements store.CommandInserter.
func (s commands) SwapCommands(ctx context.Context, list []store.Command) ([]bool, error) {
	all := make([]bool, 0, len(list))
	for len(all) < len(list) {
		rest := list[len(all):]
		batch := nextSwapBatch(rest)
		var swapped []bool
		err := s.calls.caller.brief(ctx, batch.bytes, namingRights(func(ctx context.Context, db *database) (err error) {
			swapped, err = batch.run(ctx, db.at(commandsPlace))
			return err
		}))
		if err != nil {
			return nil, err
		}
		for i := range swapped {
			if swapped[i] {
				rest[i].Revision = batch.newRevisions[i]
			}
		}
		all = append(all, swapped...)
	}
	return all, nil
}

// swapBatch is the swaps of different commands that go into one statement. With a statement for each, MongoDB
// would spend most of its time on parsing and planning.
type swapBatch struct {
	keys, oldRevisions, newRevisions []string
	progress                         []bson.Raw
	bytes                            int
}

// nextSwapBatch takes the first commands of a list, up to one whose key it has already.
func nextSwapBatch(list []store.Command) (b swapBatch) {
	for i := 0; i < min(len(list), store.MaxDevicesPerCall) && b.bytes < maxCommandBytes && !slices.Contains(b.keys, list[i].Key); i++ {
		b.keys = append(b.keys, list[i].Key)
		b.oldRevisions = append(b.oldRevisions, list[i].Revision)
		b.newRevisions = append(b.newRevisions, store.NewRevision())
		b.progress = append(b.progress, encodeProgress(&list[i], b.newRevisions[i]))
		b.bytes += len(b.progress[i])
	}
	return b
}

// byKey is an expression for the value that has the same index as the document's _id has among the keys.
func byKey[T string | bson.Raw](keys []string, values []T) bson.D {
	return doc("$arrayElemAt", bson.A{doc("$literal", values), doc("$indexOfArray", bson.A{doc("$literal", keys), "$_id"})})
}

func (b swapBatch) run(ctx context.Context, c *mongo.Collection) ([]bool, error) {
	filter := append(withIDs(b.keys), field("$expr", doc("$eq", bson.A{"$revision", byKey(b.keys, b.oldRevisions)})))
	update := mongo.Pipeline{doc("$unset", progressFields), doc("$replaceWith", doc("$mergeObjects", bson.A{"$$ROOT", byKey(b.keys, b.progress)}))}
	result, err := c.UpdateMany(ctx, filter, update)
	if err != nil {
		return nil, err
	}
	count := int(result.MatchedCount)
	swapped, err := whichSwapped(ctx, c, b.keys, b.newRevisions, count)
	if err == nil && countOf(swapped) != count {
		return nil, errSwapUnknown
	}
	return swapped, err
}

// whichSwapped finds the writes that have taken effect, of which MongoDB gives only the count. It misses one
// whose revision later writes have pushed out of the document.
func whichSwapped(ctx context.Context, c *mongo.Collection, ids, written []string, count int) ([]bool, error) {
	if count == 0 || count == len(ids) {
		return slices.Repeat([]bool{count > 0}, len(ids)), nil
	}
	current, err := revisionsOf(ctx, c, ids)
	swapped := make([]bool, len(ids))
	for i, id := range ids {
		swapped[i] = current[id].Revision == written[i] || current[id].Previous == written[i]
	}
	return swapped, err
}

func countOf(flags []bool) (count int) {
	for _, isSet := range flags {
		if isSet {
			count++
		}
	}
	return count
}

// MarkSeen implements store.CommandStore. It waits for a majority, or UnseenCommands would go on returning the commands.
func (s commands) MarkSeen(ctx context.Context, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	return s.calls.call(ctx, func(ctx context.Context, db *database) error {
		_, err := db.at(commandsPlace).UpdateMany(ctx, withIDs(keys), doc("$unset", doc(unseen, true)))
		return err
	})
}

// PruneCommands implements store.CommandStore.
func (s commands) PruneCommands(ctx context.Context, before time.Time, limit int) (int, error) {
	var keys []string
	err := s.calls.call(ctx, func(ctx context.Context, db *database) error {
		oldest := options.Find().SetSort(ascending("finishedAt")).SetLimit(int64(limit)).SetProjection(ascending("_id"))
		found, err := findAll[revisions](ctx, db.at(commandsPlace), doc("finishedAt", doc("$lt", before)), oldest)
		for _, r := range found {
			keys = append(keys, r.ID)
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return s.RemoveCommands(ctx, keys)
}

// RemoveCommands implements store.CommandStore.
func (s commands) RemoveCommands(ctx context.Context, keys []string) (int, error) {
	return s.calls.remove(ctx, commandsPlace, keys)
}

package mongo

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// groupClaimStore implements group.Claims. An entry in an index is the main cost of a claim, so it has only one.
// Lists of the keys that were claimed together say which are old:
//
//	holdfast:keys      {_id: scope key, mark, digest}
//	holdfast:keylists  {_id: scope latest-mark random, keys: [scope key, ...]}
type groupClaimStore struct {
	db groupDatabase
	// expectsEarlier means looking first, since one duplicate slows a whole insert.
	expectsEarlier bool
}

// listSuffix makes the _id of a list unique.
const listSuffix = 16

func scoped[T ~string](scope group.Scope, name T) []byte { return []byte(string(scope) + string(name)) }

func keyList(scope group.Scope, claims []group.Claim) bson.RawValue {
	list, dst := bsoncore.AppendArrayStart(make([]byte, 0, 64*len(claims)))
	for i, claim := range claims {
		var length int32
		length, dst = startItem(dst, bsoncore.TypeBinary, i)
		dst = bsoncore.UpdateLength(dst, length, int32(len(scope)+len(claim.Key)))
		dst = append(append(append(dst, bson.TypeBinaryGeneric), scope...), claim.Key...)
	}
	return bson.RawValue{Type: bson.TypeArray, Value: end(dst, list)}
}

// Claim is for one goroutine at a time.
func (c *groupClaimStore) Claim(ctx context.Context, scope group.Scope, claims []group.Claim) (earlier map[store.Key]group.Claim, err error) {
	earlier = map[store.Key]group.Claim{}
	isFound := func(claim group.Claim) bool { return earlier[claim.Key].Mark != "" }
	err = c.db.call(ctx, func(ctx context.Context) error {
		missing := claims
		if c.expectsEarlier {
			if err := c.find(ctx, scope, claims, earlier); err != nil {
				return err
			}
			missing = slices.DeleteFunc(slices.Clone(claims), isFound)
		}
		taken, err := c.insert(ctx, scope, missing)
		if err == nil {
			err = c.find(ctx, scope, taken, earlier)
		}
		if err == nil && slices.ContainsFunc(taken, func(claim group.Claim) bool { return !isFound(claim) }) {
			return errors.New("a key that was claimed is no longer")
		}
		return err
	})
	c.expectsEarlier = len(earlier) > 0
	return earlier, err
}

func (c *groupClaimStore) find(ctx context.Context, scope group.Scope, claims []group.Claim, found map[store.Key]group.Claim) error {
	if len(claims) == 0 {
		return nil
	}
	inOneBatch := options.Find().SetBatchSize(int32(len(claims) + 1))
	return find(ctx, c.db.Collection(groupClaims), doc("_id", doc("$in", keyList(scope, claims))), inOneBatch, func(document bson.Raw) error {
		_, mark, _ := document.Lookup("mark").BinaryOK()
		digest, _ := document.Lookup("digest").Int32OK()
		key := store.Key(strings.TrimPrefix(string(keyOf(document)), string(scope)))
		found[key] = group.Claim{Key: key, Mark: group.Mark(mark), Digest: uint32(digest)}
		return nil
	})
}

// insert returns the claims whose keys were taken. It builds its own command, as the insert of messages does.
func (c *groupClaimStore) insert(ctx context.Context, scope group.Scope, claims []group.Claim) (taken []group.Claim, _ error) {
	if len(claims) == 0 {
		return nil, nil
	}
	// The list comes first in the oplog, so no claim is without one.
	latest := slices.MaxFunc(claims, func(a, b group.Claim) int { return cmp.Compare(a.Mark, b.Mark) }).Mark
	listed := append(doc("_id", scoped(scope, string(latest)+rand.Text()[:listSuffix])), doc("keys", keyList(scope, claims))...)
	if _, err := c.db.Collection(groupClaimLists, quick()).InsertOne(ctx, listed); err != nil {
		return nil, err
	}
	command, dst := bsoncore.AppendDocumentStart(make([]byte, 0, 128*len(claims)+128))
	list, dst := bsoncore.AppendArrayElementStart(appendInsertHead(dst, groupClaims), "documents")
	for i, claim := range claims {
		var document int32
		document, dst = startItem(dst, bsoncore.TypeEmbeddedDocument, i)
		dst = appendBinary(appendBinary(dst, "_id", string(scope)+string(claim.Key)), "mark", claim.Mark)
		dst = end(bsoncore.AppendInt32Element(dst, "digest", int32(claim.Digest)), document)
	}
	outcomes := make([]store.Outcome, len(claims))
	err := fillOutcomes(c.db.RunCommand(ctx, bson.Raw(end(end(dst, list), command))).Err(), outcomes)
	for i, outcome := range outcomes {
		if outcome.Taken {
			taken = append(taken, claims[i])
		}
	}
	return taken, firstRefusal(outcomes, err)
}

// PruneClaims deletes the claims before their lists, so that an interruption leaves none without one.
func (c *groupClaimStore) PruneClaims(ctx context.Context, scope group.Scope, before group.Mark) (deleted int, err error) {
	type list struct {
		ID   []byte   `bson:"_id"`
		Keys [][]byte `bson:"keys"`
	}
	const step = 8
	old := idsBefore(scope, string(before)+strings.Repeat("\x00", listSuffix))
	err = c.db.call(ctx, func(ctx context.Context) error {
		cursor, err := c.db.Collection(groupClaimLists).Find(ctx, old, options.Find().SetLimit(step))
		lists, err := firstBatch[list](ctx, cursor, err)
		var ids, keys [][]byte
		for _, l := range lists {
			ids, keys = append(ids, l.ID), append(keys, l.Keys...)
		}
		if err == nil {
			// A key can be in several lists, and have been claimed anew since.
			err = c.db.deleteIDs(ctx, groupClaims, keys, doc("mark", doc("$lt", []byte(before))))
		}
		if err == nil {
			deleted, err = len(ids), c.db.deleteIDs(ctx, groupClaimLists, ids, nil)
		}
		return err
	})
	return deleted, err
}

// idsBefore selects a scope's documents whose names are as long as the limit, and less.
func idsBefore(scope group.Scope, limit string) bson.D {
	return doc("_id", append(doc("$gte", scoped(scope, strings.Repeat("\x00", len(limit)))), doc("$lt", scoped(scope, limit))...))
}

func (db groupDatabase) deleteIDs(ctx context.Context, collection string, ids [][]byte, conditions bson.D) error {
	for ids := range slices.Chunk(ids, maxCommandDocuments) {
		if _, err := db.Collection(collection).DeleteMany(ctx, append(doc("_id", doc("$in", ids)), conditions...)); err != nil {
			return err
		}
	}
	return nil
}

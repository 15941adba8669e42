package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// The bounds of one insert command. A larger document goes alone.
const (
	maxCommandBytes     = 8 << 20
	maxCommandDocuments = store.MaxBatchMessages
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// insert adds count documents whose fields appendFields writes, and gives an outcome for each.
//
// It builds its own commands: InsertMany would encode each document again, and would split a large
// call so that a later part's result hides an earlier write-concern error.
func (c *connection) insert(ctx context.Context, into store.Place, count int, appendFields func(dst []byte, i int) []byte) ([]store.Outcome, error) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	outcomes := make([]store.Outcome, count)
	for first, next := 0, 0; first < count; first = next {
		command, dst := bsoncore.AppendDocumentStart((*buffer)[:0])
		dst = appendInsertHead(dst, into.Collection)
		list, dst := bsoncore.AppendArrayElementStart(dst, "documents")
		for ; next < min(count, first+maxCommandDocuments); next++ {
			before := len(dst)
			var document int32
			document, dst = startItem(dst, bsoncore.TypeEmbeddedDocument, next-first)
			dst = end(appendFields(dst, next), document)
			if len(dst) > maxCommandBytes && next > first {
				dst = dst[:before]
				break
			}
		}
		*buffer = end(end(dst, list), command)
		err := c.write(ctx, len(*buffer), func(ctx context.Context, db *database) error {
			run := func(command *[]byte) error {
				if err := c.versions.check(ctx, db); err != nil {
					return err
				}
				return c.guard.insertIfFit(ctx, db, into, command)
			}
			return forbidden(into, insertWithinDepth(buffer, outcomes[first:next], run))
		})
		if err != nil {
			return nil, err
		}
	}
	return outcomes, nil
}

// appendInsertHead begins a durable insert that goes on after a duplicate.
func appendInsertHead(dst []byte, collection string) []byte {
	dst = bsoncore.AppendStringElement(dst, "insert", collection)
	dst = bsoncore.AppendBooleanElement(dst, "ordered", false)
	concern, dst := bsoncore.AppendDocumentElementStart(dst, "writeConcern")
	dst = bsoncore.AppendStringElement(dst, "w", majority)
	return end(bsoncore.AppendBooleanElement(dst, "j", true), concern)
}

// fillOutcomes fills in the outcomes of one command, or returns why none of them can be trusted.
func fillOutcomes(err error, outcomes []store.Outcome) error {
	result, ok := errors.AsType[mongo.WriteException](err)
	if !ok {
		if whole, ok := errors.AsType[mongo.CommandError](err); ok && blamesContent(int(whole.Code)) {
			return refusal(whole.Message)
		}
		return err
	}
	// Even a duplicate counts only once its original has reached a majority.
	if result.WriteConcernError != nil {
		return fmt.Errorf("a majority of MongoDB's members did not confirm the write: %w", result.WriteConcernError)
	}
	for _, failure := range result.WriteErrors {
		switch {
		case failure.Code == codeDuplicateKey && onPrimaryKey(failure):
			outcomes[failure.Index].Taken = true
		case blamesContent(failure.Code):
			outcomes[failure.Index].Refused = refusal(failure.Error())
		default:
			return failure
		}
	}
	return nil
}

func onPrimaryKey(failure mongo.WriteError) bool {
	pattern, named := failure.Raw.Lookup("keyPattern").DocumentOK()
	fields, _ := pattern.Elements()
	return !named || !slices.ContainsFunc(fields, func(field bson.RawElement) bool { return field.Key() != "_id" })
}

// refusal keeps the server's words short, because they can quote the whole document.
func refusal(words string) error {
	const longest = 500
	return fmt.Errorf("%w: %s", store.ErrRefused, store.ValidText(words[:min(len(words), longest)]))
}

// firstRefusal is for collections in which a key that is taken means that the work is done.
func firstRefusal(outcomes []store.Outcome, err error) error {
	for _, outcome := range outcomes {
		if outcome.Refused != nil {
			return outcome.Refused
		}
	}
	return err
}

// startItem opens a document or array at an index of an array.
func startItem(dst []byte, kind bsoncore.Type, index int) (start int32, _ []byte) {
	return bsoncore.ReserveLength(append(strconv.AppendInt(append(dst, byte(kind)), int64(index), 10), 0))
}

// end closes the document or array that opened at start.
func end(dst []byte, start int32) []byte {
	dst = append(dst, 0)
	return bsoncore.UpdateLength(dst, start, int32(len(dst))-start)
}

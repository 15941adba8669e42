package mongo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// commandPart is a collection of commands or of devices, with its name in a dump.
type commandPart struct {
	name  string
	place store.Place
	// mark is a field that Holdfast's documents have. A revision alone is common in other programs' too.
	mark string
}

// own selects Holdfast's documents, since a user may have had a collection of this name before there were commands.
func (p commandPart) own() bson.D { return append(ownDocuments(), having(p.mark)...) }

// usedCommandParts returns those that have documents of Holdfast, unless they are hidden from the user or are a tenant's own.
func (c *connection) usedCommandParts(ctx context.Context, places store.Places) (used []commandPart, _ error) {
	for _, part := range []commandPart{{store.CommandsPart, commandsPlace, receivedNanos}, {store.DevicesPart, devicesPlace, "views"}} {
		if slices.Contains(places.For(""), part.place) {
			continue
		}
		err := c.scan(ctx, func(ctx context.Context, db *database) error {
			err := db.at(part.place).FindOne(ctx, part.own(), options.FindOne().SetProjection(ascending("_id"))).Err()
			if err == nil {
				used = append(used, part)
			} else if isDenied(err) {
				return nil
			}
			return orNone(err)
		})
		if err != nil {
			return nil, err
		}
	}
	return used, nil
}

// commandLoader puts commands and devices back.
type commandLoader struct {
	commands
	warnings *warningList
	purges   purge.Set
}

// noteRestore writes store.RecordRestored, unless the user has no right to it, and so has no commands either.
func (s commands) noteRestore(ctx context.Context) error {
	now, err := s.Now(ctx)
	if err != nil {
		return err
	}
	record := commandRecord{store.RecordRestored, store.NewRevision(), store.RestoredText(now)}
	err = s.calls.call(ctx, func(ctx context.Context, db *database) error {
		_, err := db.at(commandRecordsPlace).ReplaceOne(ctx, doc("_id", record.Name), record, options.Replace().SetUpsert(true))
		return err
	})
	if errors.Is(err, store.ErrCommandsHidden) {
		return nil
	}
	return err
}

// readable leaves out what another program has put into a collection, which must not stop a restore.
func readable[T any](documents []bson.Raw, from store.Place, warnings *warningList) (all []T) {
	for _, raw := range documents {
		document, err := decodeAs[T](raw)
		if _, hasRevision := raw.Lookup("revision").StringValueOK(); err != nil || !hasRevision {
			warnings.add(fmt.Sprintf("the backup of %s has documents that are not as Holdfast wrote them, and the restore leaves those out", from))
			continue
		}
		all = append(all, document)
	}
	return all
}

// loadCommands adds those that the store lacks. None of them is ever pending there.
func (l commandLoader) loadCommands(ctx context.Context, from io.Reader) error {
	now, err := l.Now(ctx)
	if err != nil {
		return err
	}
	return eachChunk(from, func(documents []bson.Raw) error {
		list := commandsOf(readable[commandDocument](documents, commandsPlace, l.warnings))
		list = slices.DeleteFunc(list, func(c store.Command) bool { return c.IsPurged(l.purges) })
		for i := range list {
			list[i].Restore(now)
		}
		return withRetries(ctx, func() error {
			_, err := l.InsertCommands(ctx, list)
			return err
		})
	})
}

// loadDevices adds those that the store lacks. The others get only the times that the store has forgotten.
func (l commandLoader) loadDevices(ctx context.Context, from io.Reader) error {
	return eachChunk(from, func(documents []bson.Raw) error {
		var writes []mongo.WriteModel
		for _, document := range readable[deviceDocument](documents, devicesPlace, l.warnings) {
			if d := document.device(); !d.IsPurged(l.purges) {
				writes = append(writes, mongo.NewInsertOneModel().SetDocument(document))
				writes = appendTimeUpdate(writes, document.ID, "firstSeen", "$lte", d.FirstSeen)
				writes = appendTimeUpdate(writes, document.ID, "lastMessage", "$gte", d.LastMessage)
			}
		}
		if len(writes) == 0 {
			return nil
		}
		return withRetries(ctx, func() error {
			return l.calls.add(ctx, maxCommandBytes, func(ctx context.Context, db *database) error {
				_, err := swapAll(ctx, db.at(devicesPlace), writes)
				return err
			})
		})
	})
}

// appendTimeUpdate sets a device's time, unless the one that it has compares with that as keep says.
func appendTimeUpdate(writes []mongo.WriteModel, id, name, keep string, at time.Time) []mongo.WriteModel {
	if at.IsZero() {
		return writes
	}
	filter := bson.D{field("_id", id), field(name, doc("$not", doc(keep, at)))}
	return append(writes, mongo.NewUpdateOneModel().SetFilter(filter).SetUpdate(doc("$set", bson.D{field(name, at), field("revision", store.NewRevision())})))
}

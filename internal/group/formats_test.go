//go:build long

package group_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

var write = flag.String("write", "", "a new folder for samples of a group's state; released ones never change")

var stateCollections = []string{"groups", "queue", "keys", "keylists", "marks", "setaside"}

// sampled is message n of the samples. 0 and 1 are marked, 2 is set aside, and 3 is in the queue.
func sampled(n int) store.Message {
	m := reading("1", "pump", n)
	m.ReceivedAt = time.Date(2026, 1, 1, 0, 0, n, 0, time.UTC)
	return m
}

func TestLongTheStateOfEveryReleaseOpens(t *testing.T) {
	if *write != "" {
		t.Run("Write", writeSamples)
		return
	}
	t.Parallel()
	folders, _ := filepath.Glob("testdata/*")
	if len(folders) == 0 {
		t.Fatal("there are no samples")
	}
	for _, folder := range folders {
		for _, kind := range storetest.Kinds() {
			t.Run(folder+"/"+kind, func(t *testing.T) {
				r := &rig{Database: openSample(t, folder, kind), t: t}
				const century = 100 * 365 * 24 * time.Hour
				r.start(group.Options{KeepMarks: century}, nil)
				r.want(3)
				otherCopy, otherRule := sampled(0), sampled(1)
				otherCopy.Source.Offset, otherRule.ID = 99, storetest.ID(99)
				r.Put(otherCopy, storetest.Keyed(otherRule), sampled(4))
				r.want(3, 4)
				r.request(store.GroupRequest{Kind: store.RequestRetry})
				r.want(2, 3, 4)
			})
		}
	}
}

func openSample(t *testing.T, folder, kind string) *storetest.Database {
	if kind == "sqlite" {
		dir := t.TempDir()
		storetest.Must(t, os.CopyFS(dir, os.DirFS(folder)))
		return storetest.Open(t, "sqlite:"+filepath.Join(dir, "holdfast.db"))
	}
	db := storetest.New(t, kind)
	storetest.Must(t, db.Check(t.Context()))
	text, err := os.ReadFile(filepath.Join(folder, "mongodb.json"))
	storetest.Must(t, err)
	var collections map[string][]bson.D
	storetest.Must(t, bson.UnmarshalExtJSON(text, true, &collections))
	for name, documents := range collections {
		db.Tamper("", bson.D{{Key: "insert", Value: name}, {Key: "documents", Value: documents}})
	}
	return db
}

func writeSamples(t *testing.T) {
	storetest.Must(t, os.Mkdir(*write, 0o700))
	each(t, func(t *testing.T, r *rig) {
		r.Put(sampled(0), sampled(1), sampled(2))
		_, stop := r.start(group.Options{}, func(_ context.Context, batch []store.Message) error {
			switch {
			case has(batch, 3):
				return group.ErrNotNow
			case has(batch, 2):
				return errors.New("no tariff")
			}
			return nil
		})
		r.awaitSetAside(1)
		r.awaitCaughtUp()
		r.Put(sampled(3))
		r.awaitReport("a message in the queue", func(s store.GroupStatus) bool { return !s.WaitingSince.IsZero() })
		stop()
		r.Expire(time.Now().Add(time.Hour))
		if _, isSQLite := config.SQLitePath(r.URL); isSQLite {
			r.Tamper(`PRAGMA page_size = 512; VACUUM INTO '`+filepath.Join(*write, "holdfast.db")+`'`, nil)
			return
		}
		var collections bson.D
		for _, name := range stateCollections {
			var documents []bson.D
			cursor, err := testenv.MongoDatabase(t, r.URL).Collection("holdfast:"+name).Find(t.Context(), bson.D{})
			storetest.Must(t, err)
			storetest.Must(t, cursor.All(t.Context(), &documents))
			collections = append(collections, bson.E{Key: "holdfast:" + name, Value: documents})
		}
		text, err := bson.MarshalExtJSONIndent(collections, true, false, "", " ")
		storetest.Must(t, err)
		storetest.Must(t, os.WriteFile(filepath.Join(*write, "mongodb.json"), text, 0o600))
	})
}

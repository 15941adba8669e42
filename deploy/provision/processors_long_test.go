//go:build long

package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
)

func TestLongAProcessorMayReportSendAndKeepItsStateAndNoMore(t *testing.T) {
	d, server, ctx := newDeployment(t), testenv.StartAuthenticatedMongod(t), t.Context()
	edit(t, d, "version: 1", "version: 1\ntenants: {7: {database: acme}}")
	for _, d.stateDatabases = range [][]string{{"billing", "dropped"}, {"billing"}} {
		must(t, d.provide())
		must(t, bundled(false).setUsers(ctx, testenv.MongoDatabase(t, server.URL()).Client(), filepath.Join(d.keys, "mongo-setup")))
	}
	// urlOf has the login from the user's volume, and the test's server.
	urlOf := func(user string) string {
		url, err := os.ReadFile(filepath.Join(d.keys, user, "url"))
		must(t, err)
		login, rest, _ := strings.Cut(string(url), "@")
		if !strings.HasSuffix(rest, "tlsCAFile=/"+user+"/"+databaseCAFile) || !exists(filepath.Join(d.keys, user, databaseCAFile)) {
			t.Errorf("%s has no CA where its URL says: %s", user, rest)
		}
		return login + "@" + server.Addr() + "/" + databaseName + "?authSource=admin"
	}
	logins := map[string]*mongo.Client{}
	for _, user := range []string{processorUser, readerUser} {
		logins[user] = testenv.MongoDatabase(t, urlOf(user)).Client()
	}
	one := bson.M{"_id": "one"}
	upsert := func(c *mongo.Collection) error {
		_, err := c.ReplaceOne(ctx, one, one, options.Replace().SetUpsert(true))
		return err
	}
	find := func(c *mongo.Collection) error {
		_, err := c.CountDocuments(ctx, one)
		return err
	}
	remove := func(c *mongo.Collection) error {
		_, err := c.DeleteOne(ctx, one)
		return err
	}
	follow := func(c *mongo.Collection) error {
		stream, err := c.Watch(ctx, mongo.Pipeline{})
		if err != nil {
			return err
		}
		return stream.Close(ctx)
	}
	for i, c := range []struct {
		user, database, collection string
		act                        func(*mongo.Collection) error
		allowed                    bool
	}{
		{processorUser, databaseName, store.ProcessorsCollection, upsert, true},
		{processorUser, databaseName, store.ProcessorsCollection, remove, false},
		{processorUser, databaseName, store.CommandsCollection, upsert, true},
		{processorUser, databaseName, store.CommandsCollection, remove, false},
		{processorUser, databaseName, store.DevicesCollection, upsert, false},
		{processorUser, databaseName, store.CommandRecordsCollection, upsert, false},
		{readerUser, databaseName, store.CommandsCollection, follow, true},
		{readerUser, databaseName, store.DevicesCollection, follow, true},
		{readerUser, databaseName, store.CommandsCollection, upsert, false},
		{processorUser, databaseName, "messages", find, true},
		{processorUser, databaseName, "meta", find, true},
		{processorUser, "acme", "messages", find, true},
		{processorUser, "billing", "totals", upsert, true},
		{processorUser, databaseName, "messages", upsert, false},
		{processorUser, databaseName, "meta", upsert, false},
		{processorUser, "acme", "messages", upsert, false},
		{processorUser, "dropped", "totals", find, false},
		{readerUser, databaseName, store.ProcessorsCollection, upsert, false},
		{readerUser, "billing", "totals", find, false},
	} {
		const codeUnauthorized = 13
		err := c.act(logins[c.user].Database(c.database).Collection(c.collection))
		refusal, _ := errors.AsType[mongo.CommandError](err)
		if c.allowed && err != nil || !c.allowed && refusal.Code != codeUnauthorized {
			t.Errorf("case %d, %s in %s.%s: %v", i, c.user, c.database, c.collection, err)
		}
	}

	// That is enough for a real group to handle every tenant's messages, and to make itself known.
	password, err := readSecret(filepath.Join(d.keys, "mongo-setup", passwordFile(workerUser)))
	must(t, err)
	db := storetest.Open(t, "mongodb://"+workerUser+":"+password+"@"+server.Addr()+"/"+databaseName+"?authSource=admin")
	db.Switch("7", store.Place{Database: "acme", Collection: "messages"})
	db.Put(storetest.MessageOf("1", 0), storetest.MessageOf("7", 0))
	db.TurnCommandsOn(10)
	client := logins[processorUser]
	handled := client.Database("billing").Collection("handled")
	storetest.Start(t, func(ctx context.Context) error {
		o := processor.Options{Group: "billing", Source: client.Database(databaseName), State: handled.Database()}
		return processor.Run(ctx, o, func(ctx context.Context, batch []processor.Message) error {
			for _, m := range batch {
				if _, err := handled.InsertOne(ctx, bson.M{"_id": m.Tenant}); err != nil {
					return err
				}
				stop := processor.Command{Tenant: m.Tenant, Device: "pump", Key: "motor"}
				if err := processor.Send(ctx, stop, stop); err != nil {
					return err
				}
			}
			return nil
		})
	})
	testenv.Eventually(t, "both messages, and the group's report", func() bool {
		count, err := handled.CountDocuments(ctx, bson.M{})
		return err == nil && count == 2 && slices.ContainsFunc(db.Groups(), func(g store.GroupStatus) bool { return g.String() == "billing/billing" && len(g.Running()) == 1 })
	})
	if replaced := db.StoredCommands(store.CommandQuery{State: store.CommandReplaced}); len(replaced) != 2 {
		t.Errorf("want one replaced command for each tenant, and have %+v", replaced)
	}
}

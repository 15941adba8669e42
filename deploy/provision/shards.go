package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	// shardedFile is in the authority of a database that has been sharded.
	shardedFile = "sharded"

	// The roles that Holdfast needs on shards, and that MongoDB does not have built in.
	keyReaderRole = "readShardKeys"
	sharderRole   = "shardCollections"
)

// checkShards keeps workers from taking the first shard for the whole store, where they would miss
// half of the messages and store those again.
func (d deployment) checkShards() error {
	switch {
	case d.sharded && d.storeURL != "":
		return errors.New("deploy/shards.yml shards the bundled MongoDB, and deploy/own-mongodb.yml leaves that out; keep one of them in COMPOSE_FILE")
	case !d.sharded && d.storeURL == "" && exists(filepath.Join(d.authority, "database", shardedFile)):
		return errors.New("the database is sharded, and mongo-1 to mongo-3 hold only a part of it; set COMPOSE_FILE=docker-compose.yml:deploy/shards.yml, with ; in place of : on Windows")
	}
	return nil
}

// onShards lets whoever may read the store see its shard keys, and whoever may write it shard it.
func (u user) onShards() user {
	u.grants = append(slices.Clone(u.grants), grant{keyReaderRole, "admin"})
	if slices.Contains(u.grants, grant{"readWrite", databaseName}) {
		u.grants = append(u.grants, grant{sharderRole, "admin"})
	}
	return u
}

func ensureShardRoles(ctx context.Context, client *mongo.Client, tenantDatabases []string) error {
	roles := map[string][]privilege{keyReaderRole: {{resource{"config", "collections"}, []string{"find"}}}}
	for _, database := range append([]string{databaseName}, tenantDatabases...) {
		roles[sharderRole] = append(roles[sharderRole], privilege{resource{Database: database}, []string{"enableSharding"}})
	}
	for name, privileges := range roles {
		if err := ensureRole(ctx, client, name, privileges); err != nil {
			return err
		}
	}
	return nil
}

// ensureShards logs in as admin, for a router does not take the replica set's key from a client.
// Adding a shard again changes nothing.
func (l layout) ensureShards(ctx context.Context, keys string) error {
	password, err := readSecret(filepath.Join(keys, passwordFile(adminUser)))
	if err != nil {
		return err
	}
	routers := options.Client().SetHosts(l.routers).SetAuth(options.Credential{AuthSource: "admin", Username: adminUser, Password: password})
	return withClient(ctx, keys, routers, func(client *mongo.Client) error {
		for _, shard := range l.shards {
			add := bson.D{{Key: "addShard", Value: shard.name + "/" + strings.Join(shard.members, ",")}}
			if err := client.Database("admin").RunCommand(ctx, add).Err(); err != nil {
				return fmt.Errorf("shard %s: %w", shard.name, err)
			}
		}
		return nil
	})
}

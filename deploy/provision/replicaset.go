package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	replicaSetName = "holdfast"
	// electionTimeout is half of MongoDB's default, which would use up most of the 15 s in which storing resumes.
	electionTimeout = 5 * time.Second

	replicaSetPatience = 5 * time.Minute
	attemptTimeout     = time.Minute
)

type replicaSetConfig struct {
	Name     string         `bson:"_id"`
	Members  []memberConfig `bson:"members"`
	Settings struct {
		ElectionTimeoutMillis int64 `bson:"electionTimeoutMillis"`
	} `bson:"settings"`
}

type memberConfig struct {
	ID   int    `bson:"_id"`
	Host string `bson:"host"`
}

// provideReplicaSet logs in as a member does, with the replica set's key. MongoDB's other way in
// works only on the primary's own localhost, and only until there is a user.
func provideReplicaSet(ctx context.Context, keys string) error {
	key, err := readSecret(filepath.Join(keys, replicaSetKeyFile))
	if err != nil {
		return err
	}
	login := options.Credential{AuthMechanism: "SCRAM-SHA-256", AuthSource: "local", Username: "__system", Password: key}
	for deadline := time.Now().Add(replicaSetPatience); ctx.Err() == nil; time.Sleep(time.Second) {
		if err = attemptReplicaSet(ctx, keys, login); err == nil {
			fmt.Println("the replica set and its users are ready")
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf(`no replica set after %s: %w; "docker compose logs mongo-1 mongo-2 mongo-3" may say why`, replicaSetPatience, err)
		}
		fmt.Println("waiting:", err)
	}
	return ctx.Err()
}

func attemptReplicaSet(ctx context.Context, keys string, login options.Credential) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	if err := ensureInitiated(ctx, keys, login); err != nil {
		return err
	}
	set := options.Client().SetHosts(memberAddresses()).SetReplicaSet(replicaSetName).SetAuth(login)
	return withClient(ctx, keys, set, func(client *mongo.Client) error { return ensureUsers(ctx, client, keys) })
}

// ensureInitiated starts a replica set only if every member says that it has none. A member that
// has lost its disk must copy the others, and not start an empty set.
func ensureInitiated(ctx context.Context, keys string, login options.Credential) error {
	config := replicaSetConfig{Name: replicaSetName}
	config.Settings.ElectionTimeoutMillis = electionTimeout.Milliseconds()
	var silent error
	for id, address := range memberAddresses() {
		state, err := askMember(ctx, keys, address)
		if state.Set != "" {
			return nil
		}
		silent = errors.Join(silent, err)
		config.Members = append(config.Members, memberConfig{id, address})
	}
	if silent != nil {
		return silent
	}
	first := options.Client().SetHosts(memberAddresses()[:1]).SetDirect(true).SetAuth(login)
	return withClient(ctx, keys, first, func(client *mongo.Client) error {
		return client.Database("admin").RunCommand(ctx, bson.D{{Key: "replSetInitiate", Value: config}}).Err()
	})
}

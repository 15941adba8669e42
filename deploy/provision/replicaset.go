package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

const (
	// Storing has to resume in 15 s, also if a first election fails.
	electionTimeout = 3 * time.Second
	// A new primary waits this long for a silent member to say whether it has later writes. It has
	// every write of a majority already.
	catchUpTimeout = time.Second

	replicaSetTimeout = 5 * time.Minute
	attemptTimeout    = time.Minute
)

type replicaSetConfig struct {
	Name     string         `bson:"_id"`
	IsConfig bool           `bson:"configsvr,omitempty"`
	Members  []memberConfig `bson:"members"`
	Settings struct {
		ElectionTimeoutMillis int64 `bson:"electionTimeoutMillis"`
		CatchUpTimeoutMillis  int64 `bson:"catchUpTimeoutMillis"`
		// With MongoDB's defaults for these two, the other secondary stays with a silent primary for
		// 14 s, and no write has a majority meanwhile.
		HeartbeatTimeoutSecs int64 `bson:"heartbeatTimeoutSecs"`
		ChainingAllowed      bool  `bson:"chainingAllowed"`
	} `bson:"settings"`
}

type memberConfig struct {
	ID   int    `bson:"_id"`
	Host string `bson:"host"`
}

// provide starts the replica sets and creates the users. It logs in as a member does, with the replica set's key.
// MongoDB's localhost exception would work only on the primary, and only until there is a user.
func (l layout) provide(ctx context.Context, keys string) error {
	key, err := readSecret(filepath.Join(keys, replicaSetKeyFile))
	if err != nil {
		return err
	}
	login := options.Credential{AuthMechanism: "SCRAM-SHA-256", AuthSource: "local", Username: "__system", Password: key}
	for deadline := time.Now().Add(replicaSetTimeout); ctx.Err() == nil; time.Sleep(time.Second) {
		err = l.attempt(ctx, keys, login)
		if err == nil {
			fmt.Println("the database and its users are ready")
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf(`no database after %s: %w; "docker compose logs %s" may say why`, replicaSetTimeout, err, strings.Join(l.hosts(), " "))
		}
		fmt.Println("waiting:", err)
	}
	return ctx.Err()
}

func (l layout) attempt(ctx context.Context, keys string, login options.Credential) error {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	for _, set := range l.sets() {
		if err := set.ensureInitiated(ctx, keys, login); err != nil {
			return err
		}
	}
	if err := l.ensureUsers(ctx, keys, login); err != nil || len(l.shards) == 0 {
		return err
	}
	return l.ensureShards(ctx, keys)
}

func (l layout) ensureUsers(ctx context.Context, keys string, login options.Credential) error {
	set := options.Client().SetHosts(l.users.members).SetReplicaSet(l.users.name).SetAuth(login)
	return withClient(ctx, keys, set, func(client *mongo.Client) error { return l.setUsers(ctx, client, keys) })
}

// setUsers makes the roles and the users agree with the folder keys.
func (l layout) setUsers(ctx context.Context, client *mongo.Client, keys string) error {
	databases, err := readNames(filepath.Join(keys, tenantDatabasesFile))
	if err != nil {
		return err
	}
	states, err := readNames(filepath.Join(keys, stateDatabasesFile))
	if err != nil {
		return err
	}
	if err := errors.Join(ensureMemberWatcher(ctx, client), ensureProcessorRoles(ctx, client)); err != nil {
		return err
	}
	if l.users.isConfig {
		if err := ensureShardRoles(ctx, client, databases); err != nil {
			return err
		}
	}
	for _, u := range users {
		if u.name == processorUser {
			u = u.withStates(states)
		}
		if l.users.isConfig {
			u = u.onShards()
		}
		if err := ensureUser(ctx, client, keys, u, databases); err != nil {
			return err
		}
	}
	return nil
}

func readNames(path string) ([]string, error) {
	listed, err := os.ReadFile(path)
	return strings.Fields(string(listed)), err
}

// ensureInitiated starts a replica set only if every member says that it has none. A member that
// has lost its disk must copy the others, and not start an empty set.
func (s replicaSet) ensureInitiated(ctx context.Context, keys string, login options.Credential) error {
	config := replicaSetConfig{Name: s.name, IsConfig: s.isConfig}
	config.Settings.ElectionTimeoutMillis = electionTimeout.Milliseconds()
	config.Settings.CatchUpTimeoutMillis = catchUpTimeout.Milliseconds()
	config.Settings.HeartbeatTimeoutSecs = int64(electionTimeout.Seconds())
	var silent error
	for id, address := range s.members {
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
	first := options.Client().SetHosts(s.members[:1]).SetDirect(true).SetAuth(login)
	return withClient(ctx, keys, first, func(client *mongo.Client) error {
		return client.Database("admin").RunCommand(ctx, bson.D{{Key: "replSetInitiate", Value: config}}).Err()
	})
}

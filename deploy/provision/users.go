package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

const (
	databaseName = "holdfast"

	workerUser   = "worker"
	operatorUser = "operator"
	readerUser   = "reader"

	codeUserNotFound = 11
)

type grant struct {
	Role     string `bson:"role"`
	Database string `bson:"db"`
}

type user struct {
	name   string
	grants []grant
}

var users = []user{
	{workerUser, []grant{{"readWrite", databaseName}}},
	// The status shows the replica set's members.
	{operatorUser, []grant{{"readWrite", databaseName}, {"clusterMonitor", "admin"}}},
	{readerUser, []grant{{"read", databaseName}}},
	{"admin", []grant{{"root", "admin"}}},
}

// ensureUser makes the database agree with the password in the folder keys. Open connections stay.
func ensureUser(ctx context.Context, client *mongo.Client, keys string, u user) error {
	password, err := readSecret(filepath.Join(keys, passwordFile(u.name)))
	if err != nil {
		return err
	}
	set := func(verb string) error {
		return client.Database("admin").RunCommand(ctx, bson.D{
			{Key: verb, Value: u.name},
			{Key: "pwd", Value: password},
			{Key: "roles", Value: u.grants},
			{Key: "mechanisms", Value: bson.A{"SCRAM-SHA-256"}},
		}).Err()
	}
	err = set("updateUser")
	if refusal, ok := errors.AsType[mongo.CommandError](err); ok && refusal.Code == codeUserNotFound {
		err = set("createUser")
	}
	if err != nil {
		return fmt.Errorf("user %s: %w", u.name, err)
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"fmt"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
)

const codeRoleNotFound = 31

type privilege struct {
	Resource resource `bson:"resource"`
	Actions  []string `bson:"actions"`
}

// resource is every collection of the database if it names none.
type resource struct {
	Database   string `bson:"db"`
	Collection string `bson:"collection"`
}

// ensureRole gives a role these privileges, and no others.
func ensureRole(ctx context.Context, client *mongo.Client, name string, privileges []privilege) error {
	set := func(verb string) error {
		return client.Database("admin").RunCommand(ctx, bson.D{{Key: verb, Value: name}, {Key: "privileges", Value: privileges}, {Key: "roles", Value: bson.A{}}}).Err()
	}
	err := set("updateRole")
	if refusal, ok := errors.AsType[mongo.CommandError](err); ok && refusal.Code == codeRoleNotFound {
		err = set("createRole")
	}
	if err != nil {
		return fmt.Errorf("role %s: %w", name, err)
	}
	return nil
}

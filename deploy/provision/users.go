package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const (
	databaseName = "holdfast"
	// tenantDatabasesFile names the databases that tenants have of their own, one a line.
	tenantDatabasesFile = "tenant-databases"

	workerUser    = "worker"
	operatorUser  = "operator"
	readerUser    = "reader"
	processorUser = "processor"
	adminUser     = "admin"

	// memberWatcher is a role that shows the replica set's members. clusterMonitor would show the oplog too.
	memberWatcher = "memberWatcher"

	codeUserNotFound = 11
	codeRoleExists   = 51002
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
	{workerUser, []grant{{"readWrite", databaseName}, {memberWatcher, "admin"}}},
	// The status shows the replica set's members.
	{operatorUser, []grant{{"readWrite", databaseName}, {"clusterMonitor", "admin"}}},
	{readerUser, []grant{{"read", databaseName}}},
	// It also gets the databases for its state.
	{processorUser, []grant{{"read", databaseName}, {reporterRole, "admin"}, {senderRole, "admin"}}},
	{adminUser, []grant{{"root", "admin"}}},
}

// grantsWith gives the user the same right to each tenant's database as to the common one.
func (u user) grantsWith(databases []string) []grant {
	grants := slices.Clone(u.grants)
	for _, common := range u.grants {
		for _, database := range databases {
			if common.Database == databaseName && database != databaseName {
				grants = append(grants, grant{common.Role, database})
			}
		}
	}
	return grants
}

// rememberTenantDatabases adds the configured ones to the file at path. One that has left the
// configuration stays, since it may still hold messages.
func rememberTenantDatabases(path string, tenants map[string]config.Tenant) error {
	databases, err := tenantDatabases(path, tenants)
	if err != nil {
		return err
	}
	return writePrivately(path, []byte(strings.Join(databases, "\n")+"\n"))
}

// tenantDatabases returns the configured ones, and those in the file at path.
func tenantDatabases(path string, tenants map[string]config.Tenant) ([]string, error) {
	known, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	databases := strings.Fields(string(known))
	for _, tenant := range tenants {
		if tenant.Database != "" {
			databases = append(databases, tenant.Database)
		}
	}
	slices.Sort(databases)
	return slices.Compact(databases), nil
}

func ensureMemberWatcher(ctx context.Context, client *mongo.Client) error {
	privilege := bson.D{{Key: "resource", Value: bson.D{{Key: "cluster", Value: true}}}, {Key: "actions", Value: bson.A{"replSetGetStatus"}}}
	err := client.Database("admin").RunCommand(ctx, bson.D{
		{Key: "createRole", Value: memberWatcher}, {Key: "privileges", Value: bson.A{privilege}}, {Key: "roles", Value: bson.A{}},
	}).Err()
	if refusal, _ := errors.AsType[mongo.CommandError](err); err != nil && refusal.Code != codeRoleExists {
		return fmt.Errorf("role %s: %w", memberWatcher, err)
	}
	return nil
}

// ensureUser makes the database agree with the password in the folder keys. Open connections stay.
func ensureUser(ctx context.Context, client *mongo.Client, keys string, u user, databases []string) error {
	password, err := readSecret(filepath.Join(keys, passwordFile(u.name)))
	if err != nil {
		return err
	}
	set := func(verb string) error {
		return client.Database("admin").RunCommand(ctx, bson.D{
			{Key: verb, Value: u.name},
			{Key: "pwd", Value: password},
			{Key: "roles", Value: u.grantsWith(databases)},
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

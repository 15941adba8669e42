package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// reporterRole lets a processor group make itself known, and change nothing else of the store.
	reporterRole = "processorReporter"
	// senderRole lets it send commands. It is apart, since a program that only reads must not steer devices.
	senderRole = "commandSender"
	// stateDatabasesFile names the databases in which the user processor may write, one a line.
	stateDatabasesFile = "state-databases"
)

func ensureProcessorRoles(ctx context.Context, client *mongo.Client) error {
	// A report is replaced, and a command with a key ends the one before it.
	writes := []string{"insert", "update"}
	if err := ensureRole(ctx, client, reporterRole, []privilege{{resource{databaseName, store.ProcessorsCollection}, writes}}); err != nil {
		return err
	}
	return ensureRole(ctx, client, senderRole, []privilege{{resource{databaseName, store.CommandsCollection}, writes}})
}

func (u user) withStates(databases []string) user {
	u.grants = slices.Clone(u.grants)
	for _, database := range databases {
		u.grants = append(u.grants, grant{"readWrite", database})
	}
	return u
}

// checkStateDatabases keeps processors from getting the right to change stored messages.
func (d deployment) checkStateDatabases(tenants map[string]config.Tenant) error {
	if len(d.stateDatabases) > 0 && d.storeURL != "" {
		return errors.New("PROCESSOR_DATABASES is only for the bundled MongoDB; unset it, and make the processors' user in your own, as docs/deploy.md shows")
	}
	taken, err := tenantDatabases(filepath.Join(d.authority, "database", tenantDatabasesFile), tenants)
	if err != nil {
		return err
	}
	for _, database := range d.stateDatabases {
		if err := config.CheckDatabaseName(database); err != nil {
			return fmt.Errorf("PROCESSOR_DATABASES: %w", err)
		}
		if database == databaseName || slices.Contains(taken, database) {
			return fmt.Errorf("PROCESSOR_DATABASES: the database %s holds messages, which a processor may only read; give its state a database of its own", database)
		}
	}
	return nil
}

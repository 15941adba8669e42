package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestUsersReachEveryDatabaseThatATenantHasHad(t *testing.T) {
	d := newDeployment(t)
	edit(t, d, "version: 1", "version: 1\ntenants: {7: {database: acme}, 8: {collection: own}}")
	must(t, d.provide())
	edit(t, d, "database: acme", "database: other")
	must(t, d.provide())
	listed, err := os.ReadFile(filepath.Join(d.keys, "mongo-setup", tenantDatabasesFile))
	must(t, err)
	want := map[string][]grant{
		workerUser: {{"readWrite", databaseName}, {"readWrite", "acme"}, {"readWrite", "other"}},
		readerUser: {{"read", databaseName}, {"read", "acme"}, {"read", "other"}},
		"admin":    {{"root", "admin"}},
	}
	for _, u := range users {
		if got := u.grantsWith(strings.Fields(string(listed))); want[u.name] != nil && !slices.Equal(got, want[u.name]) {
			t.Errorf("%s gets %v", u.name, got)
		}
	}
}

func TestHeartbeatHasTheAdminKeyWhileItDeletesForOneTenant(t *testing.T) {
	d := newDeployment(t)
	edit(t, d, "version: 1", "version: 1\ntenants: {7: {keep: 90d}}")
	if must(t, d.provide()); !exists(filepath.Join(d.keys, "heartbeat", "pki", "system", "admin.key")) {
		t.Error("heartbeat lacks the key")
	}
}

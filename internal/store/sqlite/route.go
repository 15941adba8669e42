package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// SaveRoute implements store.RouteStore.
func (s *Store) SaveRoute(ctx context.Context, name string, route config.Route) error {
	rules, err := json.Marshal(route.Read)
	if err != nil {
		return err
	}
	return s.file.write(ctx, durable, func(tx *sql.Tx) error {
		_, err := tx.Exec(`REPLACE INTO "holdfast:routes" (name, filter, policy, decode, tenantLevel, read) VALUES (?, ?, ?, ?, ?, ?)`,
			name, route.Filter, string(route.Policy), route.Decode, route.TenantLevel, string(rules))
		return err
	})
}

// SavedRoute implements store.RouteStore.
func (s *Store) SavedRoute(ctx context.Context, name string) (route config.Route, found bool, err error) {
	var rules []byte
	err = s.file.query(ctx, `SELECT true, filter, policy, decode, tenantLevel, read FROM "holdfast:routes" WHERE name = ?`, arguments{name},
		into(&found, &route.Filter, &route.Policy, &route.Decode, &route.TenantLevel, &rules))
	if err == nil && rules != nil {
		err = json.Unmarshal(rules, &route.Read)
	}
	return route, found, err
}

package listing

import (
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/tenants"
)

// Tenant is a row of "tenants".
type Tenant struct{ tenants.Placement }

// Tenants returns the rows of placements.
func Tenants(placements ...tenants.Placement) (rows []Tenant) {
	for _, placement := range placements {
		rows = append(rows, Tenant{placement})
	}
	return rows
}

// Point is where the row stands in its list.
func (t Tenant) Point() paging.Point { return paging.Point{Key: t.Tenant} }

func (Tenant) Header() []string { return []string{"TENANT", "PLACE", "CONFIGURED", "STATE", "EARLIER"} }

func (t Tenant) Cells() []string {
	return []string{t.Tenant, t.Place, t.Configured, t.State, strings.Join(t.Earlier, ",")}
}

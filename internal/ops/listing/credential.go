package listing

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

// Credential is a row of "credentials list".
type Credential struct {
	access.Credential
	State string `json:"state"`
}

// Credentials returns the rows of one tenant, or of all if tenant is empty.
func Credentials(registry *access.Registry, tenant string, now time.Time) (rows []Credential) {
	for _, credential := range registry.Credentials() {
		row := Credential{credential, stateValid}
		if credential.Expired(now) {
			row.State = stateExpired
		}
		if tenant == "" || tenant == credential.Tenant {
			rows = append(rows, row)
		}
	}
	return rows
}

// CredentialPoint goes by the latest change, so a credential that is changed during a walk moves to the first page.
func CredentialPoint(c access.Credential) paging.Point {
	return paging.Point{Rank: rankOf(c.ChangedAt), Key: c.UserName}
}

// Point is where the row stands in its list.
func (c Credential) Point() paging.Point { return CredentialPoint(c.Credential) }

func (Credential) Header() []string {
	return []string{"USER", "TENANT", "NAME", "ROLE", "TYPE", "KIND", "EXPIRES", "CHANGED", "STATE"}
}

func (c Credential) Cells() []string {
	return []string{c.UserName, c.Tenant, c.Name, c.Role, string(c.Type), string(c.Kind), table.Time(c.Expires), table.Time(c.ChangedAt), c.State}
}

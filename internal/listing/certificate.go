package listing

import (
	"cmp"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// Certificate is a row of "certs list".
type Certificate struct {
	Name      string    `json:"name"`
	Tenant    string    `json:"tenant"`
	Role      string    `json:"role"`
	Serial    string    `json:"serial"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	Hosts     []string  `json:"hosts,omitempty"`
	File      string    `json:"file"`
	Problem   string    `json:"problem,omitempty"`
}

// Certificates returns the rows of one tenant, or of all if tenant is empty.
func Certificates(entries []pki.Entry, tenant string) []Certificate {
	var rows []Certificate
	for _, e := range entries {
		row := Certificate{e.Name, e.Tenant, e.Role, e.Serial, e.NotBefore, e.NotAfter, e.Hosts, e.Files.Cert, ""}
		if e.Problem != nil {
			row.Problem = e.Problem.Error()
		}
		if tenant == "" || tenant == e.Tenant {
			rows = append(rows, row)
		}
	}
	return rows
}

func (Certificate) Header() []string {
	return []string{"NAME", "TENANT", "ROLE", "EXPIRES", "HOSTS", "STATE"}
}

func (c Certificate) Cells() []string {
	return []string{c.Name, c.Tenant, c.Role, Time(c.NotAfter), strings.Join(c.Hosts, ","), cmp.Or(c.Problem, "valid")}
}

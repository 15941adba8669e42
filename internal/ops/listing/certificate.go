package listing

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

const (
	stateValid    = "valid"
	stateExpiring = "expiring"
	stateExpired  = "expired"
	stateRevoked  = "revoked"
	stateUnusable = "unusable"
)

// CheckCertificateState says why no certificate can have this state.
func CheckCertificateState(state string) error {
	if states := []string{stateValid, stateExpiring, stateExpired, stateRevoked, stateUnusable}; !slices.Contains(states, state) {
		return fmt.Errorf("choose from [%s]", strings.Join(states, ", "))
	}
	return nil
}

// Certificate is a row of "certs list": a file, or a revocation of certificates that have none here.
type Certificate struct {
	Name      string    `json:"name"`
	Tenant    string    `json:"tenant"`
	Role      string    `json:"role"`
	Serial    string    `json:"serial"`
	Issuer    string    `json:"issuer,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	Hosts     []string  `json:"hosts,omitempty"`
	File      string    `json:"file"`
	State     string    `json:"state"`
	RevokedAt time.Time `json:"revokedAt,omitzero"`
	Problem   string    `json:"problem,omitempty"`

	point paging.Point
}

// Point goes by the time of revocation, or else of issue. A file that cannot be read counts as the oldest.
func (c Certificate) Point() paging.Point { return c.point }

// RevocationPoint goes by the time, so a name that is revoked again during a walk moves to the first page.
func RevocationPoint(r access.Revocation) paging.Point {
	return paging.Point{Rank: rankOf(r.At), Key: r.Tenant + "/" + r.Name + "/" + r.Serial}
}

// filePoint orders the files of one time as pki.List does. The space puts them before the revocations of that time.
func filePoint(e pki.Entry, changed time.Time) paging.Point {
	return paging.Point{Rank: rankOf(changed), Key: " " + e.UsualStart().UTC().Format("20060102150405") + e.Files.Cert}
}

// Certificates returns the rows of one tenant and state. Empty is any.
func Certificates(entries []pki.Entry, registry *access.Registry, tenant, state string, now time.Time) []Certificate {
	var rows []Certificate
	shown := map[access.Revocation]bool{}
	for _, entry := range entries {
		row := certificateOf(entry, registry, now)
		if row.State == stateRevoked {
			shown[access.Revocation{Tenant: row.Tenant, Name: row.Name}] = true
			shown[access.Revocation{Tenant: row.Tenant, Name: row.Name, Serial: row.Serial}] = true
		}
		rows = append(rows, row)
	}
	for _, r := range registry.Revocations() {
		if !shown[access.Revocation{Tenant: r.Tenant, Name: r.Name, Serial: r.Serial}] {
			rows = append(rows, Certificate{Name: r.Name, Tenant: r.Tenant, Serial: r.Serial, State: stateRevoked, RevokedAt: r.At, point: RevocationPoint(r)})
		}
	}
	return slices.DeleteFunc(rows, func(c Certificate) bool {
		return tenant != "" && c.Tenant != tenant || state != "" && c.State != state
	})
}

func certificateOf(e pki.Entry, registry *access.Registry, now time.Time) Certificate {
	row := Certificate{
		Name: e.Name, Tenant: e.Tenant, Role: e.Role, Serial: e.Serial, NotBefore: e.NotBefore, NotAfter: e.NotAfter,
		Hosts: e.Hosts, File: e.Files.Cert, State: stateUnusable, point: filePoint(e, time.Time{}),
	}
	if e.Problem != nil {
		row.Problem = e.Problem.Error()
	}
	if e.Leaf == nil {
		return row
	}
	row.Issuer, row.point = e.Leaf.Issuer.CommonName, filePoint(e, pki.IssuedAt(e.Leaf))
	switch revoked, isRevoked := errors.AsType[*access.RevokedError](registry.CheckCertificate(e.Identity, e.Leaf)); {
	case isRevoked:
		row.State, row.RevokedAt, row.Problem = stateRevoked, revoked.At, ""
		row.point = filePoint(e, revoked.At)
	case now.After(e.NotAfter):
		row.State = stateExpired
	case e.Problem != nil:
	case pki.ExpiresSoon(e.Leaf, now):
		row.State = stateExpiring
	default:
		row.State = stateValid
	}
	return row
}

func (Certificate) Header() []string {
	return []string{"NAME", "TENANT", "ROLE", "EXPIRES", "HOSTS", "STATE"}
}

func (c Certificate) Cells() []string {
	state := c.State
	switch {
	case c.Problem != "":
		state = c.Problem
	case c.State == stateRevoked && c.File != "":
		state = "revoked at " + table.Time(c.RevokedAt)
	case c.State == stateRevoked && c.Serial != "":
		state = fmt.Sprintf("revoked at %s: serial %s", table.Time(c.RevokedAt), c.Serial)
	case c.State == stateRevoked:
		state = "revoked: all issued up to " + table.Time(c.RevokedAt)
	}
	return []string{c.Name, c.Tenant, c.Role, table.Time(c.NotAfter), strings.Join(c.Hosts, ","), state}
}

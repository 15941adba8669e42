package access

import (
	"crypto/x509"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// Revocation ends all certificates and tokens issued to a name up to At, whatever their role.
// With a Serial it ends that one certificate of the name instead.
type Revocation struct {
	Tenant string    `json:"tenant"`
	Name   string    `json:"name"`
	Serial string    `json:"serial,omitempty"`
	At     time.Time `json:"at"`
}

// RevokedError is the cause of a refusal by CheckCertificate or CheckToken.
type RevokedError struct {
	Revocation
	what string
}

func (e *RevokedError) Error() string {
	return fmt.Sprintf("the %s of %s of tenant %s was revoked at %s", e.what, e.Name, e.Tenant, e.At.Format(time.RFC3339))
}

// CheckCertificate returns a *RevokedError if leaf, which stands for the canonical id, is revoked.
func (r *Registry) CheckCertificate(id pki.Identity, leaf *x509.Certificate) error {
	return r.CheckSerial(id, pki.SerialOf(leaf), pki.IssuedAt(leaf))
}

// CheckSerial is CheckCertificate for a caller that has kept only pki.SerialOf and pki.IssuedAt.
func (r *Registry) CheckSerial(id pki.Identity, serial string, issuedAt time.Time) error {
	if revocation, ok := r.revocation(id, serial); ok && revocation.Serial != "" {
		return &RevokedError{revocation, "certificate"}
	}
	return r.checkIssued(id, issuedAt, "certificate")
}

// CheckToken returns a *RevokedError if id was revoked after the token was issued. A token that
// does not say when that was, with the zero time, is refused once its identity has ever been revoked.
func (r *Registry) CheckToken(id pki.Identity, issuedAt time.Time) error {
	return r.checkIssued(id, issuedAt, "token")
}

// RevokedAt is the time up to which all that was issued to id is revoked, or zero.
func (r *Registry) RevokedAt(id pki.Identity) time.Time {
	revocation, _ := r.revocation(id, "")
	return revocation.At
}

func (r *Registry) checkIssued(id pki.Identity, issuedAt time.Time, what string) error {
	if revocation, ok := r.revocation(id, ""); ok && !issuedAt.After(revocation.At) {
		return &RevokedError{revocation, what}
	}
	return nil
}

func (r *Registry) revocation(id pki.Identity, serial string) (Revocation, bool) {
	r.mutex.RLock()
	defer r.mutex.RUnlock()
	return r.revocations.get(Revocation{Tenant: id.Tenant, Name: id.Name, Serial: serial}.key())
}

func (v Revocation) checked() (Revocation, error) {
	// A revocation has no role, so any that suits the tenant will do for the check.
	id := pki.Identity{Name: v.Name, Tenant: v.Tenant, Role: "device"}
	if v.Tenant == config.SystemTenant {
		id.Role = config.RoleAdmin
	}
	id, err := id.Canonical()
	if err == nil && v.Serial != "" {
		v.Serial, err = pki.ParseSerial(v.Serial)
	}
	if err == nil {
		err = checkTime(v.At)
	}
	if err != nil {
		return Revocation{}, fmt.Errorf("the revocation of %.128q: %w", v.Name, err)
	}
	v.Tenant, v.At = id.Tenant, v.At.UTC()
	return v, nil
}

func (v Revocation) key() string { return v.Tenant + "/" + v.Name + "/" + v.Serial }

// A later revocation of a name covers all that an earlier one did, so replacing it undoes nothing.
func (v Revocation) rank() (time.Time, bool) { return v.At, true }

// String describes the revocation for a log.
func (v Revocation) String() string {
	if v.Serial != "" {
		return fmt.Sprintf("revoked the certificate %s of %s of tenant %s", v.Serial, v.Name, v.Tenant)
	}
	return fmt.Sprintf("revoked %s of tenant %s", v.Name, v.Tenant)
}

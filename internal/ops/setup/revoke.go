package setup

import (
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// Withdrawal asks to revoke all that a name has been issued so far, or a part of it.
type Withdrawal struct {
	// Tenant is canonical.
	Name, Tenant string
	// Serial or Certificate select one certificate.
	Serial      string
	Certificate *x509.Certificate
	// Older selects all that were issued before the one in the folder.
	Older bool
	// Unknown allows a name of which the installation has no trace.
	Unknown bool
}

// Revocations returns the records that carry out a withdrawal. Nothing changes until they are merged.
func (c Certificates) Revocations(asked Withdrawal) (access.Records, error) {
	revocations, err := c.revocations(asked)
	records := access.Records{Revocations: revocations}
	if err == nil {
		err = c.checkAdminSurvives(records)
	}
	if err != nil {
		return access.Records{}, usage.Mark(err)
	}
	return records, nil
}

func (c Certificates) revocations(asked Withdrawal) ([]access.Revocation, error) {
	if err := pki.CheckName("name", asked.Name); err != nil {
		return nil, err
	}
	id, now := pki.Identity{Name: asked.Name, Tenant: asked.Tenant}, time.Now()
	revoke := func(serial string, at time.Time) access.Revocation {
		return access.Revocation{Tenant: id.Tenant, Name: id.Name, Serial: serial, At: at}
	}
	current := c.describe(id)
	// A file system that ignores case finds a file for a misspelled name too.
	atHand := current.Leaf != nil && current.Name == id.Name && current.Tenant == id.Tenant
	switch {
	case asked.Certificate != nil:
		holder, err := pki.IdentityOf(asked.Certificate)
		if err == nil && !asked.Unknown && (holder.Name != id.Name || holder.Tenant != id.Tenant) {
			return nil, fmt.Errorf("that certificate is of %s of tenant %s; leave out the name and the tenant, or add --force if the brokers map it to another name", holder.Name, holder.Tenant)
		}
		return []access.Revocation{revoke(pki.SerialOf(asked.Certificate), now)}, nil
	case asked.Older && !atHand:
		return nil, fmt.Errorf("--older spares the certificate %s, but that is missing or another's; issue it first", current.Files.Cert)
	case asked.Older:
		return []access.Revocation{revoke("", pki.IssuedAt(current.Leaf).Add(-time.Nanosecond))}, nil
	case !atHand && !asked.Unknown && !c.wasRevoked(id):
		return nil, fmt.Errorf(`there is no certificate of %s at %s; check the name and the tenant with "holdfast certs list", or add --force if it was issued elsewhere or uses tokens`, id.Name, current.Files.Cert)
	case asked.Serial != "":
		return []access.Revocation{revoke(asked.Serial, now)}, nil
	case !atHand:
		return []access.Revocation{revoke("", now)}, nil
	}
	// The clock that issued may have been ahead of this one. A certificate that only starts later
	// must not hold up all new ones until then, so its serial number has to do.
	upTo := now
	if current.UsualStart().Before(now) {
		upTo = after(now, pki.IssuedAt(current.Leaf))
	}
	return []access.Revocation{revoke("", upTo), revoke(current.Serial, now)}, nil
}

func (c Certificates) wasRevoked(id pki.Identity) bool {
	return slices.ContainsFunc(c.Registry.Revocations(), func(r access.Revocation) bool { return r.Name == id.Name && r.Tenant == id.Tenant })
}

// checkAdminSurvives keeps a command from revoking the certificate with which it speaks to the brokers.
func (c Certificates) checkAdminSurvives(records access.Records) error {
	trial := access.New()
	if _, err := trial.Merge(records); err != nil {
		return err
	}
	if own := c.describe(pki.Admin()); own.Leaf != nil && trial.CheckCertificate(own.Identity, own.Leaf) != nil {
		return errors.New(`that would lock this folder's commands out of the brokers; first run "holdfast certs renew admin --tenant system --new-key", hand the new files to whoever needs them, and then run "holdfast certs revoke admin --tenant system --older"`)
	}
	return nil
}

// KeyWarning says how the key of what a withdrawal revokes may still get in, since a renewal keeps
// the key. It is empty where the whole name is revoked. Call it once the records are merged.
func (c Certificates) KeyWarning(asked Withdrawal) string {
	holder := fmt.Sprintf("%s --tenant %s", asked.Name, asked.Tenant)
	current := c.describe(pki.Identity{Name: asked.Name, Tenant: asked.Tenant})
	newKey := "--new-key"
	if !allowsNewKey(current) {
		newKey = "--csr FILE"
	}
	replace := fmt.Sprintf(`run "holdfast certs renew %s %s", and then "holdfast certs revoke %[1]s --older"`, holder, newKey)
	spared := current.Leaf != nil && c.revocationOf(current) == nil
	switch {
	case asked.Certificate == nil && asked.Serial == "" && !asked.Older:
		return ""
	case spared && asked.Certificate != nil && pki.Certifies(current.Leaf, asked.Certificate.PublicKey):
		return fmt.Sprintf("the key still gets in: %s has the same key, and stays valid; if the key was lost, %s", current.Files.Cert, replace)
	case spared && asked.Certificate == nil:
		return fmt.Sprintf("%s stays valid, and has the same key as before unless it was made with a new one; if the key was lost and is not replaced yet, %s", current.Files.Cert, replace)
	default:
		return fmt.Sprintf(`a renewal keeps the key, so other certificates of %s may have this one's, and they stay valid; if the key was lost, run "holdfast certs revoke %s"`, asked.Name, holder)
	}
}

package setup

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

var errOneHolder = errors.New("a signing request has one holder's key; give one name with it")

// Certificates are those of one installation, with what it knows to be revoked.
type Certificates struct {
	Dir      config.Dir
	Config   *config.Config
	Registry *access.Registry
	Log      *slog.Logger
}

// Issuance asks for certificates that differ only in their names.
type Issuance struct {
	Names        []string
	Tenant, Role string
	// Hosts are added to a broker's configured ones.
	Hosts    []string
	Lifetime time.Duration
	// ValidFrom, if set, starts the validity earlier, and the CA's too.
	ValidFrom time.Time
	// PublicKey, if set, is from a signing request, and no key is written.
	PublicKey crypto.PublicKey
	// Replace and SkipExisting say what to do about a certificate that is there and not revoked.
	Replace, SkipExisting bool
}

// Issue returns the files that it wrote. If any part of the request is wrong, it writes nothing.
func (c Certificates) Issue(ctx context.Context, asked Issuance) ([]pki.Files, error) {
	ids, err := c.identities(asked)
	if err != nil {
		return nil, usage.Mark(err)
	}
	everRevoked := map[string]bool{}
	for _, revocation := range c.Registry.Revocations() {
		if revocation.Tenant == ids[0].Tenant {
			everRevoked[revocation.Name] = true
		}
	}
	var orders []pki.Order
	for _, id := range ids {
		old := c.describe(id)
		revoked := c.revocationOf(old) != nil
		if asked.SkipExisting && old.Files.Exists() && !revoked {
			continue
		}
		if revoked && asked.PublicKey != nil && pki.Certifies(old.Leaf, asked.PublicKey) {
			return nil, usage.Errorf("the request has the key of the revoked certificate %s; make a new key, and a request for that", old.Files.Cert)
		}
		orders = append(orders, pki.Order{
			Identity: id, Hosts: hostsFor(c.Config, id, asked.Hosts), Lifetime: asked.Lifetime, PublicKey: asked.PublicKey,
			ValidFrom: asked.ValidFrom, IssuedAt: after(time.Now(), c.Registry.RevokedAt(id)),
			// A key that a revoked certificate has left behind may be in a thief's hands.
			NewKey: asked.Replace || everRevoked[id.Name], Replace: asked.Replace || revoked,
		})
	}
	authority, err := pki.EnsureAuthority(c.Dir.PKI())
	if err != nil {
		return nil, err
	}
	written, err := c.fill(ctx, authority, orders, asked.ValidFrom)
	if err == nil && asked.PublicKey != nil && len(orders) == 1 {
		err = retireOtherKey(written[0], orders[0].Replace)
	}
	return written, err
}

// retireOtherKey clears away a key that lies beside a certificate from a signing request, where it
// would pass for the holder's. The key is deleted only if the caller was asked to replace it.
func retireOtherKey(files pki.Files, replaced bool) error {
	switch {
	case !pki.Describe(files).HasOtherKey():
		return nil
	case replaced:
		return os.Remove(files.Key)
	default:
		return os.Rename(files.Key, files.Key+".unused")
	}
}

func (c Certificates) identities(asked Issuance) ([]pki.Identity, error) {
	switch {
	case len(asked.Names) == 0:
		return nil, errors.New("give the holder's name, such as sensor-1")
	case len(asked.Names) > 1 && asked.PublicKey != nil:
		return nil, errOneHolder
	}
	if err := checkHosts(asked.Hosts); err != nil {
		return nil, err
	}
	ids, seen := make([]pki.Identity, len(asked.Names)), map[string]string{}
	for i, name := range asked.Names {
		id, err := pki.Identity{Name: name, Tenant: asked.Tenant, Role: asked.Role}.Canonical()
		if err != nil {
			return nil, err
		}
		// On some systems, files whose names differ only in case are one file.
		if other, twice := seen[strings.ToLower(name)]; twice {
			return nil, fmt.Errorf("the names %q and %q would share their files; give each device its own name", other, name)
		}
		ids[i], seen[strings.ToLower(name)] = id, name
	}
	return ids, ids[0].CheckRole(c.Config.Roles)
}

func checkHosts(hosts []string) (err error) {
	for _, host := range hosts {
		err = errors.Join(err, config.CheckHost(host))
	}
	return err
}

// fill writes the ordered certificates, and warns of those that a running unit will not see.
func (c Certificates) fill(ctx context.Context, authority *pki.Authority, orders []pki.Order, validFrom time.Time) (written []pki.Files, _ error) {
	pki.WarnIfExposed(c.Log, authority.KeyFile())
	mounted := mountedFiles{}
	for _, order := range orders {
		mounted.note(c.Dir.PKI(), order.Identity)
	}
	err := authority.Fill(ctx, orders)
	for _, path := range mounted.replaced() {
		c.Log.Warn(restartAdvice, "file", path)
	}
	if err != nil {
		return nil, err
	}
	for _, order := range orders {
		written = append(written, pki.FilesOf(c.Dir.PKI(), order.Identity))
	}
	if len(orders) == 0 {
		return nil, nil
	}
	changed, err := authority.StartBy(validFrom)
	if advice := caAdvice(authority, validFrom, changed); err == nil && advice != "" {
		c.Log.Warn(advice, "file", authority.CertificateFile())
	}
	return written, err
}

func (c Certificates) describe(id pki.Identity) pki.Entry {
	return pki.Describe(pki.FilesOf(c.Dir.PKI(), id))
}

func (c Certificates) revocationOf(entry pki.Entry) error {
	if entry.Leaf == nil {
		return nil
	}
	return c.Registry.CheckCertificate(entry.Identity, entry.Leaf)
}

// after returns now, or the moment after earlier if this machine's clock has not passed that yet.
func after(now, earlier time.Time) time.Time {
	if now.After(earlier) {
		return now
	}
	return earlier.Add(time.Nanosecond)
}

package setup

import (
	"context"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// Renewal selects certificates of the folder. Empty fields select all.
type Renewal struct {
	// Names need a canonical Tenant.
	Names  []string
	Tenant string
	// Within selects those that have expired by that much from now.
	Within time.Duration
	// Hosts are added to a broker's old and configured ones.
	Hosts []string
	// Lifetime is each certificate's own if zero.
	Lifetime time.Duration
	// ValidFrom, if set, starts the validity earlier, and the CA's too. Otherwise each keeps its early start.
	ValidFrom time.Time
	NewKey    bool
	// PublicKey, if set, is from a signing request, and takes the place of one name's key.
	PublicKey crypto.PublicKey
	// Began is a time from before the revocations were read. The new certificates count as issued
	// then, so that a revocation which is made meanwhile ends them too.
	Began time.Time
}

// Renewed lists the new certificates, and why others were left as they are.
type Renewed struct {
	Written []pki.Files
	// Revoked ones are to be expected in a folder. Unusable ones are not.
	Revoked, Unusable []error
}

// Renew gives certificates a new life; the old ones stay valid. Of named ones it renews all or none.
func (c Certificates) Renew(ctx context.Context, asked Renewal) (result Renewed, err error) {
	if err := checkHosts(asked.Hosts); err != nil {
		return result, usage.Mark(err)
	}
	if asked.PublicKey != nil && len(asked.Names) != 1 {
		return result, usage.Mark(errOneHolder)
	}
	entries, err := c.selectEntries(asked)
	if err != nil {
		return result, err
	}
	authority, err := pki.OpenAuthority(c.Dir.PKI())
	if err != nil {
		return result, err
	}
	var orders []pki.Order
	for _, old := range entries {
		if asked.Within > 0 && old.NotAfter.After(asked.Began.Add(asked.Within)) {
			continue
		}
		if err := c.revocationOf(old); err != nil {
			result.Revoked = append(result.Revoked, fmt.Errorf(`%w, and is not renewed; "%s" gives the name a new key and certificate`, err, old.IssueCommand()))
		} else if err := checkRenewable(old, asked); err != nil {
			result.Unusable = append(result.Unusable, err)
		} else {
			orders = append(orders, c.renewalOf(old, asked, authority))
		}
	}
	if refusal := errors.Join(slices.Concat(result.Revoked, result.Unusable)...); refusal != nil && len(asked.Names) > 0 {
		return Renewed{}, refusal
	}
	result.Written, err = c.fill(ctx, authority, orders, asked.ValidFrom)
	if err == nil && asked.PublicKey != nil && len(orders) == 1 {
		err = retireOtherKey(result.Written[0], true)
	}
	return result, err
}

func (c Certificates) selectEntries(asked Renewal) (entries []pki.Entry, err error) {
	if len(asked.Names) == 0 {
		entries, err = pki.List(c.Dir.PKI())
		return slices.DeleteFunc(entries, func(e pki.Entry) bool { return asked.Tenant != "" && e.Tenant != asked.Tenant }), err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.withRSA(asked)))) {
		if err := pki.CheckName("name", name); err != nil {
			return nil, usage.Mark(err)
		}
		entry := c.describe(pki.Identity{Name: name, Tenant: asked.Tenant})
		if !entry.Files.Exists() {
			return nil, usage.Errorf(`there is no %s to renew; see "holdfast certs list", or make one with "holdfast certs issue"`, entry.Files.Cert)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// withRSA returns the names, and for each broker among them that of its RSA certificate, so that the two
// keep the same hosts and dates. A signing request is for one key only.
func (c Certificates) withRSA(asked Renewal) []string {
	names := slices.Clone(asked.Names)
	for _, name := range asked.Names {
		second := pki.Identity{Name: name, Tenant: asked.Tenant, Role: config.RoleBroker}.RSA()
		if asked.PublicKey == nil && asked.Tenant == config.SystemTenant && second.IsRSA() && pki.FilesOf(c.Dir.PKI(), second).Exists() {
			names = append(names, second.Name)
		}
	}
	return names
}

func checkRenewable(old pki.Entry, asked Renewal) error {
	switch {
	case old.Name == "":
		return old.Problem
	case !old.InPlace():
		return fmt.Errorf("%s is the certificate of %s of tenant %s, whose file has another name; rename it, or move it out of the folder", old.Files.Cert, old.Name, old.Tenant)
	case asked.NewKey && !old.Files.HasKey():
		return fmt.Errorf(`the key of %s is with its holder, so --new-key makes none here; have the holder make a key and a signing request, and renew with --csr, or make its key here with "%s"`, old.Files.Cert, old.ReplaceCommand())
	case asked.NewKey && !allowsNewKey(old), !asked.NewKey && asked.PublicKey == nil && old.HasOtherKey():
		cure := fmt.Sprintf(`renew with --csr, or make a key here with "%s"`, old.ReplaceCommand())
		if allowsNewKey(old) {
			cure = "renew with --new-key or --csr"
		}
		return fmt.Errorf("%s is not the key of %s; move it away if the holder has the right one, or else %s", old.Files.Key, old.Files.Cert, cure)
	default:
		return nil
	}
}

// allowsNewKey reports whether the key is kept in the folder. Some other key beside a device's
// certificate does not show that, since the device may have enrolled with a signing request.
func allowsNewKey(old pki.Entry) bool {
	if old.Tenant == config.SystemTenant {
		return old.Files.HasKey()
	}
	return old.HasOwnKey()
}

func (c Certificates) renewalOf(old pki.Entry, asked Renewal, authority *pki.Authority) pki.Order {
	order := pki.Order{Identity: old.Identity, Lifetime: asked.Lifetime, ValidFrom: asked.ValidFrom, IssuedAt: asked.Began, NewKey: asked.NewKey, Replace: true}
	// Another clock may have been ahead of this one, and revoked or issued at a time that is yet to come.
	if issued := pki.IssuedAt(old.Leaf); issued.After(asked.Began) && old.UsualStart().Before(asked.Began) {
		order.IssuedAt = after(asked.Began, issued)
	}
	if order.Lifetime == 0 {
		order.Lifetime = authority.LifetimeOf(old.Leaf)
	}
	switch {
	case asked.PublicKey != nil:
		order.PublicKey = asked.PublicKey
	case !asked.NewKey:
		order.PublicKey = old.Leaf.PublicKey
	}
	if old.Role == config.RoleBroker {
		order.Hosts = asked.Hosts
		if broker, known := brokerOf(c.Config, old.Identity); known {
			order.Hosts = config.JoinHosts(order.Hosts, broker.CertificateHosts())
		}
	}
	inherit(&order, old)
	return order
}

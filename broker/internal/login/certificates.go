package login

import (
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// certificates checks chains that TLS has verified, now or under an earlier configuration.
type certificates struct {
	registry *access.Registry
	pool     *x509.CertPool
	known    []*x509.Certificate // every CA in the files
	// outside are the CAs of auth.x509.authorities. They go by public key, so that a CA cannot escape its
	// mapping by showing another certificate of its own.
	outside map[string]*authority
	// fallback reads those certificates of ca.pem that are not laid out like Holdfast's own. It may be nil.
	fallback *authority
	crls     []*crlFile

	mu sync.RWMutex
	// anchors are the certificates of the pool that chains have ended in, by public key.
	anchors map[string]*x509.Certificate
}

func keyOf(certificate *x509.Certificate) []byte { return certificate.RawSubjectPublicKeyInfo }

func newCertificates(o Options) (c *certificates, err error) {
	c = &certificates{registry: o.Registry, pool: x509.NewCertPool(), outside: map[string]*authority{}, anchors: map[string]*x509.Certificate{}}
	if o.TLS.ClientCAs != nil {
		c.pool = o.TLS.ClientCAs.Clone()
	}
	if o.CAFile != "" {
		c.known, err = pki.ReadCertificates(o.CAFile)
		if err != nil {
			return nil, err
		}
	}
	own := slices.Clone(c.known)
	for _, name := range slices.Sorted(maps.Keys(o.Auth.X509.Authorities)) {
		if err := c.addAuthority(name, o.Auth.X509.Authorities[name], own); err != nil {
			return nil, fmt.Errorf("auth.x509.authorities.%s: %w", name, err)
		}
	}
	for _, path := range o.Auth.X509.CRLs {
		file, err := openCRL(path, c.known, o.Logger)
		if err != nil {
			return nil, fmt.Errorf("auth.x509.crls: %w", err)
		}
		c.crls = append(c.crls, file)
	}
	return c, nil
}

func (c *certificates) addAuthority(name string, settings config.Authority, own []*x509.Certificate) error {
	added, err := newAuthority(name, settings)
	if err != nil {
		return err
	}
	if settings.CA == "" {
		c.fallback = added
		return nil
	}
	cas, err := pki.ReadCertificates(settings.CA)
	if err != nil {
		return err
	}
	for _, ca := range cas {
		if slices.ContainsFunc(own, func(root *x509.Certificate) bool { return slices.Equal(keyOf(root), keyOf(ca)) }) {
			return fmt.Errorf("%q in %s is also in ca.pem, whose CAs may name any tenant and administrators; take it out of one of the files, or remove the key ca to map ca.pem's certificates", ca.Subject, settings.CA)
		}
		// Peers, commands and devices verify a broker by ca.pem alone, so no mapping could confine this CA.
		if i := slices.IndexFunc(own, func(root *x509.Certificate) bool { return ca.CheckSignatureFrom(root) == nil }); i >= 0 {
			return fmt.Errorf("%q in %s is signed by %q of ca.pem, so it can pose as a broker, and name any tenant and administrators once this entry is gone; give the authority a root of its own, and replace the CA in ca.pem if others hold this one's key", ca.Subject, settings.CA, own[i].Subject)
		}
		if other := c.outside[string(keyOf(ca))]; other != nil && other != added {
			return fmt.Errorf("%q in %s also belongs to the authority %s; give each authority only the CA that issues its certificates", ca.Subject, settings.CA, other.name)
		}
		c.outside[string(keyOf(ca))] = added
		c.pool.AddCert(ca)
	}
	c.known = append(c.known, cas...)
	return nil
}

// check returns whose certificate it is, and when it or one of its CAs expires.
func (c *certificates) check(chains [][]*x509.Certificate, now time.Time) (id rights.Identity, expires time.Time, err error) {
	leaf := chains[0][0]
	chain, err := c.trusted(chains, now)
	if err != nil {
		return id, expires, fmt.Errorf("%s is no longer trusted: %w", Describe(leaf), err)
	}
	for _, certificate := range chain {
		expires = earlier(expires, certificate.NotAfter)
		if now.After(expires) {
			return id, expires, fmt.Errorf("%s expired at %s", Describe(certificate), stamp(expires))
		}
	}
	for _, file := range c.crls {
		if err := file.checkRevoked(chains); err != nil {
			return id, expires, err
		}
	}
	id, err = c.identify(chain)
	if err != nil {
		return id, expires, err
	}
	return id, expires, c.registry.CheckCertificate(subjectOf(id), leaf)
}

// trusted returns a chain that ends in the pool, which a reload may have changed since the handshake.
// It verifies signatures again only for a chain whose CA is not yet among the anchors.
func (c *certificates) trusted(chains [][]*x509.Certificate, now time.Time) ([]*x509.Certificate, error) {
	for _, chain := range chains {
		last := len(chain) - 1
		c.mu.RLock()
		anchor := c.anchors[string(keyOf(chain[last]))]
		c.mu.RUnlock()
		switch {
		case anchor == nil || now.After(anchor.NotAfter):
		case anchor.Equal(chain[last]):
			return chain, nil
		case last > 0: // the CA has renewed its certificate
			return append(chain[:last:last], anchor), nil
		}
	}
	intermediates := x509.NewCertPool()
	for _, chain := range chains {
		for _, certificate := range chain[1:] {
			intermediates.AddCert(certificate)
		}
	}
	verified, err := chains[0][0].Verify(x509.VerifyOptions{
		Roots: c.pool, Intermediates: intermediates, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, err
	}
	anchor := verified[0][len(verified[0])-1]
	c.mu.Lock()
	defer c.mu.Unlock()
	c.anchors[string(keyOf(anchor))] = anchor
	return verified[0], nil
}

// identify uses the mapping of the outside CA that is nearest to the holder, even if the chain goes on
// from that CA to one of ca.pem.
func (c *certificates) identify(chain []*x509.Certificate) (rights.Identity, error) {
	for _, certificate := range chain {
		if authority := c.outside[string(keyOf(certificate))]; authority != nil {
			return authority.identify(chain[0])
		}
	}
	id, err := pki.IdentityOf(chain[0])
	if err != nil && c.fallback != nil {
		return c.fallback.identify(chain[0])
	}
	return rights.Identity{Tenant: id.Tenant, Name: id.Name, Role: id.Role}, err
}

func (c *certificates) checkListsAreCurrent(chains [][]*x509.Certificate, now time.Time) error {
	for _, file := range c.crls {
		for list := range file.covering(chains) {
			if list.isStale(now) {
				return undecided{fmt.Errorf("%s cannot be checked: %s", Describe(chains[0][0]), file.describeStale(list))}
			}
		}
	}
	return nil
}

// Describe names a certificate for the operator.
func Describe(certificate *x509.Certificate) string {
	return fmt.Sprintf("the certificate %.200q (serial %.64s)", certificate.Subject, pki.SerialOf(certificate))
}

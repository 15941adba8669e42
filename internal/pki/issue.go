package pki

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-mqtt/holdfast/internal/base/atomicfile"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// parallelWrites lets the file system join the syncs of many small files.
const parallelWrites = 32

const (
	keyMode         = 0o600
	certificateMode = 0o644
)

// Order asks for one certificate.
type Order struct {
	Identity
	// Hosts make it a server's too.
	Hosts []string
	// Lifetime is ten years if zero. No certificate outlives its CA.
	Lifetime time.Duration
	// ValidFrom starts the validity earlier than the usual day before now. If it is zero, a server's
	// certificate has the CA's early start.
	ValidFrom time.Time
	// IssuedAt is what revocations are compared with, and now if zero.
	IssuedAt time.Time
	// PublicKey is the key to certify. If it is nil, the key file's is used. That file is made anew
	// if it is missing, or if NewKey is set.
	PublicKey crypto.PublicKey
	NewKey    bool
	// Replace allows writing over a certificate, which stays valid.
	Replace bool
}

// Issue writes a certificate and its key. With hosts, it is a server's too. It overwrites nothing:
// a certificate that is there is kept if it has this identity and these hosts, and is an error if not.
func (a *Authority) Issue(id Identity, hosts ...string) (Files, error) {
	return a.Ensure(Order{Identity: id, Hosts: hosts})
}

// Ensure is Issue for any order.
func (a *Authority) Ensure(order Order) (Files, error) {
	order, err := order.checked()
	if err != nil {
		return Files{}, err
	}
	files := FilesOf(a.dir, order.Identity)
	return files, locked(a.dir, func() error {
		if files.Exists() {
			return checkSame(files, order.Identity, order.Hosts)
		}
		return a.write(order)
	})
}

// Replace is Issue with a new key, over whatever is there. The old certificate stays valid.
func (a *Authority) Replace(id Identity, hosts ...string) (Files, error) {
	order, err := Order{Identity: id, Hosts: hosts, NewKey: true}.checked()
	if err != nil {
		return Files{}, err
	}
	return FilesOf(a.dir, order.Identity), locked(a.dir, func() error { return a.write(order) })
}

// Reissue is Replace for any order, unless only the holder has the key. Then the new certificate is for that key.
func (a *Authority) Reissue(order Order) (Files, error) {
	order, err := order.checked()
	if err != nil {
		return Files{}, err
	}
	old := Describe(FilesOf(a.dir, order.Identity))
	order.NewKey = old.Leaf == nil || old.Files.HasKey()
	if !order.NewKey {
		order.PublicKey = old.Leaf.PublicKey
	}
	return old.Files, locked(a.dir, func() error { return a.write(order) })
}

// Fill writes the certificates of different identities. If one order is wrong, it writes none.
func (a *Authority) Fill(ctx context.Context, orders []Order) error {
	orders = slices.Clone(orders)
	return locked(a.dir, func() (err error) {
		for i, order := range orders {
			orders[i], err = order.checked()
			if err != nil {
				return err
			}
			if files := FilesOf(a.dir, orders[i].Identity); files.Exists() && !order.Replace {
				return fmt.Errorf("%s exists; give each device its own name, or add --force to replace the certificate and its key", files.Cert)
			}
		}
		writes, ctx := errgroup.WithContext(ctx)
		writes.SetLimit(parallelWrites)
		for _, order := range orders {
			writes.Go(func() error {
				if err := ctx.Err(); err != nil {
					return err
				}
				return a.write(order)
			})
		}
		return writes.Wait()
	})
}

// LifetimeOf is the lifetime that a certificate was ordered with, or zero if its CA's end cut it short.
func (a *Authority) LifetimeOf(leaf *x509.Certificate) time.Duration {
	if slices.ContainsFunc(a.trusted, func(ca *x509.Certificate) bool { return ca.NotAfter.Equal(leaf.NotAfter) }) {
		return 0
	}
	return max(0, leaf.NotAfter.Sub(IssuedAt(leaf).Truncate(time.Second)))
}

func (o Order) checked() (_ Order, err error) {
	o.Identity, err = o.Canonical()
	if err != nil {
		return o, err
	}
	if !filepath.IsLocal(o.Name) {
		return o, fmt.Errorf("the name %q cannot be a file's name on this system; choose another", o.Name)
	}
	if _, isRSA := o.PublicKey.(*rsa.PublicKey); o.IsRSA() && o.PublicKey != nil && !isRSA {
		return o, fmt.Errorf("%s is a broker's RSA certificate, and this key is of another kind; use an RSA key", o.Name)
	}
	for _, host := range o.Hosts {
		if err := config.CheckHost(host); err != nil {
			return o, err
		}
	}
	return o, nil
}

func (a *Authority) write(order Order) error {
	files := FilesOf(a.dir, order.Identity)
	if err := os.MkdirAll(filepath.Dir(files.Cert), 0o755); err != nil { //nolint:gosec // certificates are public, and each key has its own mode
		return err
	}
	write := order.writerOf(files)
	if order.PublicKey == nil {
		key, err := order.obtainKey(files.Key, write)
		if err != nil {
			return err
		}
		order.PublicKey = key.Public()
	}
	der, err := x509.CreateCertificate(rand.Reader, a.template(order), a.issuer, order.PublicKey, a.key)
	if err != nil {
		return fmt.Errorf("sign %s: %w", files.Cert, err)
	}
	return write(files.Cert, append(encodeCertificate(der), a.intermediates...), certificateMode)
}

func (o Order) obtainKey(path string, write writeFile) (crypto.Signer, error) {
	generate := generateP256
	if o.IsRSA() {
		generate = generateRSA
	}
	if o.NewKey {
		return newKey(path, generate, write)
	}
	return ensureKey(path, generate)
}

// IsMounted reports whether the holder's systemd unit mounts its certificate and key as single files.
func (id Identity) IsMounted() bool {
	return id.Role == config.RoleBroker || id.Role == config.RoleIngest
}

// writerOf chooses how to replace the certificate and the key. Both are replaced in the same way, so that a
// unit's mounts never show one old file beside a new one.
func (o Order) writerOf(files Files) writeFile {
	writesKey := o.PublicKey == nil && (o.NewKey || !files.HasKey())
	keyAllows := !writesKey || atomicfile.CanKeepInode(files.Key, keyMode)
	if o.IsMounted() && keyAllows && atomicfile.CanKeepInode(files.Cert, certificateMode) {
		return atomicfile.WriteKeepingInode
	}
	return atomicfile.Write
}

func (a *Authority) template(order Order) *x509.Certificate {
	now := time.Now()
	if order.ValidFrom.IsZero() && len(order.Hosts) > 0 {
		order.ValidFrom = EarlyStart(a.issuer)
	}
	template := &x509.Certificate{
		SerialNumber:          newSerial(cmp.Or(order.IssuedAt, now)),
		Subject:               pkix.Name{CommonName: order.Name, Organization: []string{order.Tenant}, OrganizationalUnit: []string{order.Role}},
		NotBefore:             startOf(now, order.ValidFrom),
		NotAfter:              now.AddDate(certificateYears, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if order.Lifetime > 0 {
		template.NotAfter = now.Add(order.Lifetime)
	}
	if template.NotAfter.After(a.issuer.NotAfter) {
		template.NotAfter = a.issuer.NotAfter
	}
	if len(order.Hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	if order.IsRSA() {
		// It is only for serving, so its key opens no admin API.
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	}
	a.addHosts(template, order.Hosts)
	return template
}

// addHosts gives each address as a DNS name too, for the TLS stacks that read no other kind. Those come
// last, since a strict reader may stop at one. A CA that is limited to some domains cannot vouch for them.
func (a *Authority) addHosts(template *x509.Certificate, hosts []string) {
	var addresses []string
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
			addresses = append(addresses, ip.String())
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	if !slices.ContainsFunc(a.trusted, hasNameConstraints) {
		template.DNSNames = append(template.DNSNames, addresses...)
	}
}

func hasNameConstraints(ca *x509.Certificate) bool {
	nameConstraints := asn1.ObjectIdentifier{2, 5, 29, 30}
	return slices.ContainsFunc(ca.Extensions, func(e pkix.Extension) bool { return e.Id.Equal(nameConstraints) })
}

func checkSame(files Files, want Identity, hosts []string) error {
	path := files.Cert
	chain, err := ReadCertificates(path)
	if err != nil {
		return err
	}
	have, err := IdentityOf(chain[0])
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if have != want {
		return fmt.Errorf("%s is already the certificate of %s with the role %s; choose another name, or replace it with --force", path, have.Name, have.Role)
	}
	return checkHosts(files, chain[0], hosts)
}

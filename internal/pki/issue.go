package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/atomicfile"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// Issue writes a certificate and its key. With hosts, it is a server's too. It overwrites nothing:
// a certificate that is there is kept if it has this identity and these hosts, and is an error if not.
func (a *Authority) Issue(id Identity, hosts ...string) (Files, error) {
	return a.write(id, hosts, func(id Identity, files Files) error {
		if files.Exists() {
			return checkSame(files.Cert, id, hosts)
		}
		key, err := ensureKey(files.Key)
		if err != nil {
			return err
		}
		return a.sign(id, hosts, key, files.Cert)
	})
}

// Replace is Issue with a new key, over whatever is there. The old certificate stays valid.
func (a *Authority) Replace(id Identity, hosts ...string) (Files, error) {
	return a.write(id, hosts, func(id Identity, files Files) error {
		key, err := newKey(files.Key)
		if err != nil {
			return err
		}
		return a.sign(id, hosts, key, files.Cert)
	})
}

func (a *Authority) write(id Identity, hosts []string, write func(Identity, Files) error) (Files, error) {
	id, err := id.Canonical()
	if err != nil {
		return Files{}, err
	}
	if !filepath.IsLocal(id.Name) {
		return Files{}, fmt.Errorf("the name %q cannot be a file's name on this system; choose another", id.Name)
	}
	for _, host := range hosts {
		if err := config.CheckHost(host); err != nil {
			return Files{}, err
		}
	}
	files := FilesOf(a.dir, id)
	return files, locked(a.dir, func() error {
		if err := os.MkdirAll(filepath.Dir(files.Cert), 0o755); err != nil {
			return err
		}
		return write(id, files)
	})
}

func (a *Authority) sign(id Identity, hosts []string, key crypto.Signer, path string) error {
	now := time.Now()
	template := &x509.Certificate{
		SerialNumber:          newSerial(now),
		Subject:               pkix.Name{CommonName: id.Name, Organization: []string{id.Tenant}, OrganizationalUnit: []string{id.Role}},
		NotBefore:             now.Add(-backdate),
		NotAfter:              now.AddDate(certificateYears, 0, 0),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if template.NotAfter.After(a.issuer.NotAfter) {
		template.NotAfter = a.issuer.NotAfter
	}
	if len(hosts) > 0 {
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.issuer, key.Public(), a.key)
	if err != nil {
		return fmt.Errorf("sign %s: %w", path, err)
	}
	return atomicfile.Write(path, append(encodeCertificate(der), a.intermediates...), 0o644)
}

func checkSame(path string, want Identity, hosts []string) error {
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
	return checkHosts(path, chain[0], hosts)
}

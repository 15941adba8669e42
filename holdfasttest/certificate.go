package holdfasttest

import (
	"context"
	"crypto/tls"
	"fmt"
	"testing"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/ops/setup"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// Certificate lets any MQTT client sign in to the site.
type Certificate struct {
	// TLS presents the certificate, and trusts the site's CA.
	TLS *tls.Config
	// CAFile, CertFile and KeyFile have the same as PEM, for another program.
	CAFile, CertFile, KeyFile string
}

// Certificate issues a certificate, or returns the one that this name has. The tenant is an integer or a UUID.
// The role is "device", "application", "stock" or one from WithConfig.
func (s *Site) Certificate(t testing.TB, tenant, name, role string) Certificate {
	t.Helper()
	_, certificate, err := s.issue(pki.Identity{Tenant: tenant, Name: name, Role: role})
	must(t, err)
	return certificate
}

// issue also returns the identity in its stored spelling.
func (s *Site) issue(asked pki.Identity) (id pki.Identity, _ Certificate, err error) {
	id, err = asked.Canonical()
	if err != nil {
		return id, Certificate{}, err
	}
	s.issuing.Lock()
	defer s.issuing.Unlock()
	certificates := setup.Certificates{Dir: s.in.Dir, Config: s.in.Config, Registry: access.New(), Log: s.in.Log}
	_, err = certificates.Issue(context.Background(), setup.Issuance{Names: []string{id.Name}, Tenant: id.Tenant, Role: id.Role, SkipExisting: true})
	if err != nil {
		return id, Certificate{}, err
	}
	files := s.in.Files(id)
	if held := pki.Describe(files).Identity; held != id {
		return id, Certificate{}, fmt.Errorf("%s of tenant %s has a certificate with the role %s; give the %s another name", held.Name, id.Tenant, held.Role, id.Role)
	}
	secure, err := client.LoadTLS(files.CA, files.Cert, files.Key)
	return id, Certificate{TLS: secure, CAFile: files.CA, CertFile: files.Cert, KeyFile: files.Key}, err
}

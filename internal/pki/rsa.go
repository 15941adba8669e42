package pki

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// A broker's RSA certificate has a name of its own, so that it is listed, renewed, rotated and backed
// up like any other. No broker's own name starts like this.
const rsaPrefix = "rsa-"

// RSA is the identity of a broker's second certificate, for the devices that can use only RSA.
func (id Identity) RSA() Identity {
	id.Name = rsaPrefix + id.Name
	return id
}

// IsRSA reports whether the identity is that of a broker's RSA certificate.
func (id Identity) IsRSA() bool {
	return id.Role == config.RoleBroker && strings.HasPrefix(id.Name, rsaPrefix+brokerPrefix)
}

// WithoutRSA is the reverse of RSA. It leaves any other identity as it is.
func (id Identity) WithoutRSA() Identity {
	if id.IsRSA() {
		id.Name = strings.TrimPrefix(id.Name, rsaPrefix)
	}
	return id
}

// RSA says where a broker with these files has its RSA certificate, if it has one.
func (f Files) RSA() Files {
	beside := func(path string) string { return filepath.Join(filepath.Dir(path), rsaPrefix+filepath.Base(path)) }
	return Files{CA: f.CA, Cert: beside(f.Cert), Key: beside(f.Key)}
}

// generateRSA makes the smallest key that is safe, which small devices verify soonest.
func generateRSA() (crypto.Signer, error) { return rsa.GenerateKey(rand.Reader, minRSABits) }

// serverPairs are a broker's own certificate and its RSA certificate, whose files may come and go.
type serverPairs struct {
	own, rsa *watchedPair
}

func watchServerPairs(files Files, roots *x509.CertPool, hosts []string, log *slog.Logger) (*serverPairs, error) {
	own, err := watch(files, log, func(chain []*x509.Certificate) error { return checkServer(files, chain, roots, hosts) })
	if err != nil {
		return nil, err
	}
	second := files.RSA()
	pairs := &serverPairs{own: own, rsa: &watchedPair{files: second, log: log, check: func(chain []*x509.Certificate) error {
		if chain[0].PublicKeyAlgorithm != x509.RSA {
			return fmt.Errorf("the key of %s is not an RSA key; %s", second.Cert, replacementAdvice(second))
		}
		return checkServer(second, chain, roots, hosts)
	}}}
	if !second.Exists() {
		return pairs, nil
	}
	return pairs, pairs.rsa.load(pairs.rsa.digest())
}

// choose prefers the broker's own certificate, whose signature takes a small part of the time of RSA's.
func (p *serverPairs) choose(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	// Whether the name fits is for the client to judge.
	anyName := *hello
	anyName.ServerName = ""
	own := p.own.current()
	if anyName.SupportsCertificate(own) == nil || !p.rsa.files.Exists() {
		return own, nil
	}
	if second := p.rsa.current(); second != nil && anyName.SupportsCertificate(second) == nil {
		return second, nil
	}
	return own, nil
}

// ServedChains returns what new connections would be shown: the server's own chain, and its RSA chain if it has one.
func ServedChains(server *tls.Config) (chains [][]*x509.Certificate) {
	if server.GetCertificate == nil {
		for _, pair := range server.Certificates {
			chains = append(chains, parseChain(&pair))
		}
		return chains
	}
	own, err := server.GetCertificate(&tls.ClientHelloInfo{})
	if own == nil || err != nil {
		return nil
	}
	chains = append(chains, parseChain(own))
	second, err := server.GetCertificate(&tls.ClientHelloInfo{
		SupportedVersions: []uint16{tls.VersionTLS13}, SignatureSchemes: []tls.SignatureScheme{tls.PSSWithSHA256},
	})
	if second != nil && err == nil && second != own && second.Leaf != nil && second.Leaf.PublicKeyAlgorithm == x509.RSA {
		chains = append(chains, parseChain(second))
	}
	return chains
}

func parseChain(pair *tls.Certificate) (chain []*x509.Certificate) {
	for _, der := range pair.Certificate {
		if certificate, err := x509.ParseCertificate(der); err == nil {
			chain = append(chain, certificate)
		}
	}
	return chain
}

package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/holdfast-mqtt/holdfast/internal/base/atomicfile"
)

const (
	authorityYears   = 30
	certificateYears = 10
)

// Authority signs certificates with the key ca.key of one folder.
type Authority struct {
	dir    string
	key    crypto.Signer
	issuer *x509.Certificate
	// trusted is all of ca.pem.
	trusted []*x509.Certificate
	// intermediates is the PEM that follows each new certificate, for peers that trust only the root.
	intermediates []byte
}

// EnsureAuthority opens the CA in dir, and first creates one if there is none.
// Processes that start together all get the same CA.
func EnsureAuthority(dir string) (*Authority, error) {
	if !exists(caPath(dir)) {
		if err := locked(dir, func() error { return createAuthority(dir) }); err != nil {
			return nil, fmt.Errorf("create a CA in %s: %w", dir, err)
		}
	}
	return OpenAuthority(dir)
}

// OpenAuthority opens the CA in dir, which may be the operator's own, and an intermediate.
func OpenAuthority(dir string) (*Authority, error) {
	certificates, err := ReadCertificates(caPath(dir))
	if err != nil {
		return nil, explainMissing(err)
	}
	key, err := readKey(caKeyPath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the CA's key %s is not here; issue the certificate where that key is, or with your own CA, and copy it here", caKeyPath(dir))
	} else if err != nil {
		return nil, err
	}
	index := slices.IndexFunc(certificates, func(c *x509.Certificate) bool { return belongsTo(key, c) })
	if index < 0 {
		return nil, fmt.Errorf("%s is not the key of any certificate in %s; put the issuing CA's certificate and its own key there", caKeyPath(dir), caPath(dir))
	}
	authority := &Authority{dir: dir, key: key, issuer: certificates[index], trusted: certificates}
	if !authority.issuer.IsCA {
		return nil, fmt.Errorf("the certificate in %s is not a CA's; it needs the basic constraint CA:TRUE", caPath(dir))
	}
	if err := checkDates(Files{Cert: caPath(dir)}, authority.issuer); err != nil {
		return nil, err
	}
	for _, certificate := range certificates {
		if certificate.CheckSignatureFrom(certificate) != nil && certificate.IsCA {
			authority.intermediates = append(authority.intermediates, encodeCertificate(certificate.Raw)...)
		}
	}
	return authority, nil
}

func createAuthority(dir string) error {
	if exists(caPath(dir)) {
		return nil
	}
	if issued, _ := filepath.Glob(filepath.Join(dir, "*", "*.pem")); len(issued) > 0 && !exists(caKeyPath(dir)) {
		return fmt.Errorf("%s is there but ca.pem is not, and a new CA would not vouch for it; put its CA's certificate at %s", issued[0], caPath(dir))
	}
	key, err := ensureKey(caKeyPath(dir), generateP256)
	if err != nil {
		return err
	}
	root, err := selfSign(key, time.Time{})
	if err != nil {
		return err
	}
	return atomicfile.Write(caPath(dir), root, 0o644)
}

func selfSign(key crypto.Signer, validFrom time.Time) ([]byte, error) {
	name, err := rootName(key)
	if err != nil {
		return nil, err
	}
	template := rootTemplate(name, validFrom)
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return encodeCertificate(der), nil
}

// rootName comes from the key, so a lost ca.pem is rebuilt as the same issuer.
func rootName(key crypto.Signer) (string, error) {
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256(public)
	return fmt.Sprintf("Holdfast CA %x", digest[:4]), nil
}

func rootTemplate(name string, validFrom time.Time) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{
		SerialNumber:          newSerial(now),
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             startOf(now, validFrom),
		NotAfter:              now.AddDate(authorityYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
}

// ensureKey keeps a key that is there. A key is written before its certificate, so that is
// how an interrupted run gets finished.
func ensureKey(path string, generate generateKey) (crypto.Signer, error) {
	if exists(path) {
		return readKey(path)
	}
	return newKey(path, generate, atomicfile.Write)
}

// writeFile is a way to replace a file.
type writeFile func(path string, data []byte, mode fs.FileMode) error

// generateKey is a way to make a key.
type generateKey func() (crypto.Signer, error)

func generateP256() (crypto.Signer, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

func newKey(path string, generate generateKey, write writeFile) (crypto.Signer, error) {
	key, err := generate()
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return key, write(path, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), keyMode)
}

// locked runs write while no other process writes to dir.
func locked(dir string, write func() error) error {
	if err := os.MkdirAll(dir, 0o755); err != nil { //nolint:gosec // certificates are public, and each key has its own mode
		return err
	}
	lock := flock.New(filepath.Join(dir, ".lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	return errors.Join(write(), lock.Unlock())
}

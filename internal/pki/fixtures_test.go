package pki_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var sensor = pki.Identity{Name: "sensor-1", Tenant: "1", Role: "device"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("got error %v, want one with %q", err, word)
		}
	}
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// outsider is a certificate from a CA that is not Holdfast's.
type outsider struct {
	certificate *x509.Certificate
	key         crypto.Signer
	chain       []byte
}

func newKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func sign(issuer *outsider, key crypto.Signer, template x509.Certificate) *outsider {
	if template.NotAfter.IsZero() {
		template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(1, 0, 0)
	}
	template.BasicConstraintsValid = true
	root := issuer == nil
	if root {
		issuer = &outsider{certificate: &template, key: key}
	}
	der := must(x509.CreateCertificate(rand.Reader, &template, issuer.certificate, key.Public(), issuer.key))
	signed := &outsider{certificate: must(x509.ParseCertificate(der)), key: key}
	if !root {
		signed.chain = append(block("CERTIFICATE", der), issuer.chain...)
	}
	return signed
}

func outsideCA(issuer *outsider, name string) *outsider {
	return sign(issuer, newKey(), x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, KeyUsage: x509.KeyUsageCertSign})
}

func serverTemplate() x509.Certificate {
	return x509.Certificate{Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"}}
}

func block(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func (o *outsider) keyPEM() []byte {
	return block("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(o.key)))
}

func (o *outsider) save(t *testing.T, root *outsider) pki.Files {
	t.Helper()
	dir := t.TempDir()
	files := pki.Files{CA: filepath.Join(dir, "ca.pem"), Cert: filepath.Join(dir, "own.pem"), Key: filepath.Join(dir, "own.key")}
	write(t, files.CA, block("CERTIFICATE", root.certificate.Raw))
	write(t, files.Cert, o.chain)
	write(t, files.Key, o.keyPEM())
	return files
}

// echoServer returns a function that connects to it.
func echoServer(t *testing.T, config *tls.Config) func(*tls.Config) (*tls.Conn, error) {
	listener := must(tls.Listen("tcp", "127.0.0.1:0", config))
	var running sync.WaitGroup
	t.Cleanup(func() { _ = listener.Close(); running.Wait() })
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			running.Go(func() { _, _ = io.Copy(conn, conn); _ = conn.Close() })
		}
	})
	return func(client *tls.Config) (*tls.Conn, error) {
		client = client.Clone()
		client.ServerName = "localhost"
		conn := tls.Client(must(net.Dial("tcp", listener.Addr().String())), client)
		t.Cleanup(func() { _ = conn.Close() })
		return conn, echo(conn)
	}
}

func echo(conn *tls.Conn) error {
	if _, err := conn.Write([]byte{1}); err != nil {
		return err
	}
	_, err := conn.Read(make([]byte, 1))
	return err
}

package pki_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

func TestOnlyClientsOfTheCAGetIn(t *testing.T) {
	authority := must(pki.EnsureAuthority(t.TempDir()))
	dial := echoServer(t, must(pki.ServerConfig(must(authority.Issue(pki.Broker("a"), "localhost")))))
	client := must(pki.ClientConfig(must(authority.Issue(sensor))))
	must(dial(client))
	if _, err := dial(&tls.Config{RootCAs: client.RootCAs}); err == nil {
		t.Error("a client without a certificate got in")
	}
	stranger := must(pki.WorkerConfig(must(must(pki.EnsureAuthority(t.TempDir())).Issue(sensor)), slog.Default()))
	stranger.RootCAs = client.RootCAs
	if _, err := dial(stranger); err == nil {
		t.Error("another CA's client got in")
	}
}

func TestKeysLoadInEveryFormat(t *testing.T) {
	root := outsideCA(nil, "root")
	rsaKey, ecKey := must(rsa.GenerateKey(rand.Reader, 2048)), newKey()
	withRSA, withEC := sign(root, rsaKey, serverTemplate()), sign(root, ecKey, serverTemplate())
	formats := map[string]struct {
		holder *outsider
		key    []byte
	}{
		"PKCS1":     {withRSA, block("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey))},
		"PKCS8-RSA": {withRSA, withRSA.keyPEM()},
		"PKCS8-EC":  {withEC, withEC.keyPEM()},
		"SEC1":      {withEC, append(block("EC PARAMETERS", []byte{6, 0}), block("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(ecKey)))...)},
	}
	crlf := func(b []byte) []byte { return bytes.ReplaceAll(b, []byte("\n"), []byte("\r\n")) }
	savings := map[string]func([]byte) []byte{
		"LF":   bytes.Clone,
		"CRLF": crlf,
		"BOM":  func(b []byte) []byte { return append([]byte("\uFEFF"), crlf(b)...) },
		"UTF-16": func(b []byte) []byte {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf(b)))
		},
	}
	for format, pair := range formats {
		for saving, save := range savings {
			t.Run(format+"/"+saving, func(t *testing.T) {
				files := pair.holder.save(t, root)
				write(t, files.Key, save(pair.key))
				write(t, files.Cert, save(pair.holder.chain))
				write(t, files.CA, save(must(os.ReadFile(files.CA))))
				must(echoServer(t, must(pki.ServerConfig(files)))(must(pki.ClientConfig(files))))
			})
		}
	}
}

func TestRootOnlyTrustWithDifferentIntermediates(t *testing.T) {
	root := outsideCA(nil, "root")
	server := sign(outsideCA(root, "servers"), newKey(), serverTemplate()).save(t, root)
	client := sign(outsideCA(root, "devices"), newKey(), x509.Certificate{}).save(t, root)
	if _, err := echoServer(t, must(pki.ServerConfig(server)))(must(pki.ClientConfig(client))); err != nil {
		t.Fatal(err)
	}
}

func TestReplacedCertificateIsSeenByNewConnections(t *testing.T) {
	root := outsideCA(nil, "root")
	first, second := sign(root, newKey(), serverTemplate()), sign(root, newKey(), serverTemplate())
	files := first.save(t, root)
	client := must(pki.ClientConfig(files))
	var log bytes.Buffer
	dial := echoServer(t, must(pki.BrokerConfig(files, []string{"localhost"}, slog.New(slog.NewTextHandler(&log, nil)))))
	open := must(dial(client))
	expect := func(when string, want *outsider) {
		t.Helper()
		if !must(dial(client)).ConnectionState().PeerCertificates[0].Equal(want.certificate) {
			t.Errorf("%s: the wrong certificate is served", when)
		}
	}
	write(t, files.Cert, second.chain)
	expect("half replaced", first)
	expect("still half replaced", first)
	write(t, files.Key, second.keyPEM())
	expect("replaced", second)
	write(t, files.Cert, second.chain[:100])
	expect("cut short", second)
	write(t, files.Cert, sign(root, second.key, x509.Certificate{DNSNames: []string{"elsewhere"}}).chain)
	expect("wrong host", second)
	if err := echo(open); err != nil {
		t.Errorf("the open connection: %v", err)
	}
	if n := strings.Count(log.String(), "keeping the old certificate"); n != 3 {
		t.Errorf("%d warnings for 3 bad pairs:\n%s", n, &log)
	}
}

func TestUnusableServerCertificateIsReportedAtStart(t *testing.T) {
	root := outsideCA(nil, "root")
	for want, change := range map[string]func(*x509.Certificate){
		"subjectAltName=DNS:":          func(c *x509.Certificate) { c.DNSNames = nil },
		`no name matching "localhost"`: func(c *x509.Certificate) { c.DNSNames = []string{"other"} },
		"expired at 1970-01-02":        func(c *x509.Certificate) { c.NotBefore, c.NotAfter = time.Unix(0, 0), time.Unix(86400, 0) },
		"clock": func(c *x509.Certificate) {
			c.NotBefore, c.NotAfter = time.Now().Add(time.Hour), time.Now().Add(2*time.Hour)
		},
		"serverAuth": func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} },
	} {
		template := serverTemplate()
		change(&template)
		files := sign(root, newKey(), template).save(t, root)
		_, err := pki.BrokerConfig(files, []string{"localhost"}, slog.Default())
		wantError(t, err, want, files.Cert)
	}
	files := sign(root, newKey(), serverTemplate()).save(t, root)
	write(t, files.Key, block("ENCRYPTED PRIVATE KEY", []byte{1}))
	_, err := pki.ServerConfig(files)
	wantError(t, err, "passphrase", "openssl")
}

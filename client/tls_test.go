package client_test

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/envelope"
)

type holder struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

// certify signs with the key itself if there is no issuer.
func certify(t *testing.T, template x509.Certificate, key crypto.Signer, issuer *holder) *holder {
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Now().Add(-time.Hour), time.Now().Add(time.Hour), true
	if issuer == nil {
		issuer = &holder{&template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, issuer.certificate, key.Public(), issuer.key)
	must(t, err)
	certificate, err := x509.ParseCertificate(der)
	must(t, err)
	return &holder{certificate, key}
}

var pumpCertificate = x509.Certificate{Subject: pkix.Name{CommonName: "pump", Organization: []string{"1"}, OrganizationalUnit: []string{"device"}}}

func pemOf(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func saved(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	must(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestKeysLoadInEveryForm(t *testing.T) {
	ecKey := newKey(t)
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	sec1, err := x509.MarshalECPrivateKey(ecKey)
	must(t, err)
	pkcs8, err := x509.MarshalPKCS8PrivateKey(ecKey)
	must(t, err)
	for kind, form := range map[string]struct {
		key crypto.Signer
		der []byte
	}{"RSA PRIVATE KEY": {rsaKey, x509.MarshalPKCS1PrivateKey(rsaKey)}, "EC PRIVATE KEY": {ecKey, sec1}, "PRIVATE KEY": {ecKey, pkcs8}} {
		certificate := pemOf("CERTIFICATE", certify(t, pumpCertificate, form.key, nil).certificate.Raw)
		for _, editor := range []struct {
			encoding encoding.Encoding
			newline  string
		}{
			{unicode.UTF8, "\n"}, {unicode.UTF8, "\r"}, {unicode.UTF8BOM, "\r\n"}, {unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), "\r\n"},
		} {
			save := func(data []byte) string {
				data, err := editor.encoding.NewEncoder().Bytes(bytes.ReplaceAll(data, []byte("\n"), []byte(editor.newline)))
				must(t, err)
				return saved(t, data)
			}
			options := optionsFor(t, nowhere(t))
			options.ClientID, options.Tenant = "", envelope.ID{}
			options.TLS, err = client.LoadTLS(save(certificate), save(certificate), save(pemOf(kind, form.der)))
			must(t, err)
			if got := open(t, options).Topic("flow"); got != topic+"/flow" {
				t.Errorf("with %s saved as %q the topic is %q", kind, editor, got)
			}
		}
	}
}

func TestWrongTLSFiles(t *testing.T) {
	otherKey, err := x509.MarshalPKCS8PrivateKey(newKey(t))
	must(t, err)
	certificate := saved(t, pemOf("CERTIFICATE", certify(t, pumpCertificate, newKey(t), nil).certificate.Raw))
	key := saved(t, pemOf("PRIVATE KEY", otherKey))
	for want, files := range map[string][3]string{
		"cannot read the key":  {certificate, certificate, key + ".missing"},
		"ca.pem, first":        {key, certificate, key},
		"were issued together": {certificate, certificate, key},
	} {
		_, err := client.LoadTLS(files[0], files[1], files[2])
		wantError(t, err, nil, want)
	}
}

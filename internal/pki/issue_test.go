package pki_test

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

func TestIssuedCertificateHasTheCanonicalIdentity(t *testing.T) {
	dir := t.TempDir()
	const tenant = "6f1c2a90-3b7e-4d55-8a21-c4e09b7d1f63"
	files := must(must(pki.EnsureAuthority(dir)).Issue(pki.Identity{Name: "pump", Tenant: "{" + strings.ToUpper(tenant) + "}", Role: "device"}))
	if want := filepath.Join(dir, tenant, "pump.pem"); files.Cert != want {
		t.Errorf("certificate at %s, want %s", files.Cert, want)
	}
	leaf := must(pki.ReadCertificates(files.Cert))[0]
	if got := leaf.Subject.String(); got != "CN=pump,OU=device,O="+tenant {
		t.Errorf("subject %s", got)
	}
	if len(leaf.ExtKeyUsage) != 1 || leaf.ExtKeyUsage[0] != x509.ExtKeyUsageClientAuth || leaf.IsCA {
		t.Errorf("a device can act as more than a client: %v", leaf.ExtKeyUsage)
	}
	for _, key := range []string{files.Key, filepath.Join(dir, "ca.key")} {
		if mode := must(os.Stat(key)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %o", key, mode)
		}
	}
}

func TestBadIdentitiesAreRefused(t *testing.T) {
	dir := t.TempDir()
	authority := must(pki.EnsureAuthority(dir))
	for _, name := range []string{"", "a/b", `a\b`, "+", "a#", "..", "a..b", ".hidden", "$SYS", "{tenant}", "a\nb", "a\x00", "a\u202eb", " a", "\xff", strings.Repeat("x", 129)} {
		_, err := authority.Issue(pki.Identity{Name: name, Tenant: "1", Role: "device"})
		wantError(t, err, "the name", "sensor-1")
	}
	for id, word := range map[pki.Identity]string{
		{Name: "a", Tenant: "acme", Role: "device"}:   "such as 1",
		{Name: "a", Tenant: "../1", Role: "device"}:   "such as 1",
		{Name: "a", Tenant: "system", Role: "device"}: "such as 1",
		{Name: "a", Tenant: "1", Role: "ingest"}:      "tenant system",
		{Name: "a", Tenant: "1", Role: "admin"}:       "tenant system",
		{Name: "a", Tenant: "1", Role: ""}:            "the role",
	} {
		_, err := authority.Issue(id)
		wantError(t, err, word)
	}
	_, err := authority.Issue(pki.Broker("a"), "mqtt.example.com:8883")
	wantError(t, err, "no scheme or port")
	if entries := must(pki.List(dir)); len(entries) != 0 {
		t.Errorf("wrote %v", entries)
	}
	wantError(t, pki.Identity{Role: "devise"}.CheckRole(map[string]config.Role{"device": {}, "application": {}}), "application, device")
}

func TestIdentityOfOutsideCertificates(t *testing.T) {
	subject := func(name string, o, ou []string) *x509.Certificate {
		return &x509.Certificate{Subject: pkix.Name{CommonName: name, Organization: o, OrganizationalUnit: ou}}
	}
	device := []string{"device"}
	if got := must(pki.IdentityOf(subject("00:1b:44", []string{"007"}, device))); got != (pki.Identity{Name: "00:1b:44", Tenant: "7", Role: "device"}) {
		t.Errorf("got %+v", got)
	}
	for word, certificate := range map[string]*x509.Certificate{
		"2 O fields":  subject("a", []string{"1", "2"}, device),
		"0 OU fields": subject("a", []string{"1"}, nil),
		"'+'":         subject("+", []string{"1"}, device),
		"Holdfast's":  subject("a", []string{"1"}, []string{"admin"}),
	} {
		_, err := pki.IdentityOf(certificate)
		wantError(t, err, word)
	}
}

func TestNothingIsOverwrittenUnlessAsked(t *testing.T) {
	authority := must(pki.EnsureAuthority(t.TempDir()))
	files := must(authority.Issue(sensor))
	contents := func() []byte { return append(must(os.ReadFile(files.Cert)), must(os.ReadFile(files.Key))...) }
	first := contents()
	must(authority.Issue(sensor))
	_, err := authority.Issue(pki.Identity{Name: sensor.Name, Tenant: "01", Role: "application"})
	wantError(t, err, "--force")
	if !bytes.Equal(first, contents()) {
		t.Fatal("Issue changed the files")
	}
	must(authority.Replace(sensor))
	if bytes.Equal(first, contents()) {
		t.Fatal("Replace kept the files")
	}
	must(pki.ClientConfig(files))
}

func TestConcurrentStartsAgree(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pki")
	var starts sync.WaitGroup
	seen := make([]string, 8)
	for i := range seen {
		starts.Go(func() {
			files := must(must(pki.EnsureAuthority(dir)).Issue(pki.Broker("a"), "localhost"))
			if _, err := pki.ServerConfig(files); err != nil {
				t.Error(err)
			}
			seen[i] = string(must(os.ReadFile(files.Cert)))
		})
	}
	starts.Wait()
	for _, certificate := range seen {
		if certificate != seen[0] {
			t.Fatal("two starts got different certificates")
		}
	}
}

func TestMissingPartsOfTheCA(t *testing.T) {
	dir := t.TempDir()
	files := must(must(pki.EnsureAuthority(dir)).Issue(pki.Broker("a"), "localhost"))
	remove := func(name string) {
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	remove("ca.pem")
	must(pki.EnsureAuthority(dir))
	remove("ca.key")
	if _, err := pki.ServerConfig(files); err != nil {
		t.Errorf("with a rebuilt ca.pem and no CA key: %v", err)
	}
	_, err := pki.EnsureAuthority(dir)
	wantError(t, err, "ca.key is not here")
	remove("ca.pem")
	_, err = pki.EnsureAuthority(dir)
	wantError(t, err, "a new CA would not vouch")
}

func TestOperatorsIntermediateCanIssue(t *testing.T) {
	root := outsideCA(nil, "root")
	intermediate := outsideCA(root, "issuing")
	dir := t.TempDir()
	write(t, filepath.Join(dir, "ca.pem"), append(block("CERTIFICATE", root.certificate.Raw), intermediate.chain...))
	write(t, filepath.Join(dir, "ca.key"), intermediate.keyPEM())
	files := must(must(pki.EnsureAuthority(dir)).Issue(sensor))
	dial := echoServer(t, must(pki.ServerConfig(sign(root, newKey(), serverTemplate()).save(t, root))))
	if _, err := dial(must(pki.ClientConfig(files))); err != nil {
		t.Errorf("a server that trusts only the root: %v", err)
	}
	if entry := pki.Describe(files); entry.NotAfter.After(intermediate.certificate.NotAfter) || entry.Identity != sensor {
		t.Errorf("got %+v", entry)
	}
}

package pki_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

func TestAnAddressIsADNSNameToo(t *testing.T) {
	files := must(must(pki.EnsureAuthority(t.TempDir())).Issue(pki.Broker("a"), "192.0.2.7", "mqtt.example.com", "::1"))
	entry := pki.Describe(files)
	want := []string{"mqtt.example.com", "192.0.2.7", "::1"}
	if !slices.Equal(entry.Leaf.DNSNames, want) || len(entry.Leaf.IPAddresses) != 2 || !slices.Equal(entry.Hosts, want) {
		t.Errorf("got the names %v, the addresses %v and the hosts %v", entry.Leaf.DNSNames, entry.Leaf.IPAddresses, entry.Hosts)
	}
}

func TestABrokerStartsWithAnAddressThatIsNoDNSName(t *testing.T) {
	root, template := outsideCA(nil, "root"), serverTemplate()
	template.IPAddresses = []net.IP{net.ParseIP("192.0.2.7")}
	_, err := pki.BrokerConfig(sign(root, newKey(), template).save(t, root), []string{"192.0.2.7"}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Error(err)
	}
}

func TestACAThatIsLimitedToADomainStillVouchesForAnAddress(t *testing.T) {
	dir := t.TempDir()
	ca := sign(nil, newKey(), x509.Certificate{
		Subject: pkix.Name{CommonName: "limited"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign, PermittedDNSDomains: []string{"example.com"},
	})
	write(t, filepath.Join(dir, "ca.pem"), block("CERTIFICATE", ca.certificate.Raw))
	write(t, filepath.Join(dir, "ca.key"), ca.keyPEM())
	hosts := []string{"mqtt.example.com", "192.0.2.7"}
	files := must(must(pki.OpenAuthority(dir)).Issue(pki.Broker("a"), hosts...))
	if _, err := pki.BrokerConfig(files, hosts, slog.New(slog.DiscardHandler)); err != nil {
		t.Error(err)
	}
}

package pki

import (
	"crypto/x509"
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func checkDates(files Files, certificate *x509.Certificate) error {
	switch now := time.Now(); {
	case now.After(certificate.NotAfter):
		return fmt.Errorf("the certificate of %q in %s expired at %s; %s",
			certificate.Subject.CommonName, files.Cert, certificate.NotAfter.UTC().Format(time.RFC3339), renewalAdvice(files, certificate))
	case now.Before(certificate.NotBefore):
		return fmt.Errorf("the certificate of %q in %s is not valid before %s; check this machine's clock",
			certificate.Subject.CommonName, files.Cert, certificate.NotBefore.UTC().Format(time.RFC3339))
	default:
		return nil
	}
}

// checkHosts says which of hosts the certificate, which came from files, does not name.
func checkHosts(files Files, certificate *x509.Certificate, hosts []string) error {
	names := hostsOf(certificate)
	for _, host := range hosts {
		if certificate.VerifyHostname(host) != nil {
			return fmt.Errorf("the certificate %s has no name matching %q, only [%s]; set the broker's hosts to the names that it should have, and %s",
				files.Cert, host, strings.Join(names, ", "), renewalAdvice(files, certificate))
		}
	}
	return nil
}

// hostsOf returns the names and addresses under which a certificate can serve.
func hostsOf(certificate *x509.Certificate) []string {
	var addresses []string
	for _, ip := range certificate.IPAddresses {
		addresses = append(addresses, ip.String())
	}
	return config.JoinHosts(certificate.DNSNames, addresses)
}

func checkServer(files Files, chain []*x509.Certificate, roots *x509.CertPool, hosts []string) error {
	leaf := chain[0]
	if len(hostsOf(leaf)) == 0 {
		return fmt.Errorf("the certificate %s has the CN %q but no subject alternative name (SAN), and clients do not look at the CN; it needs one such as subjectAltName=DNS:mqtt.example.com: %s",
			files.Cert, leaf.Subject.CommonName, renewalAdvice(files, leaf))
	}
	if err := checkHosts(files, leaf, hosts); err != nil {
		return err
	}
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, Intermediates: poolOf(chain[1:])}); err != nil {
		return fmt.Errorf("clients that trust %s would refuse %s (%w); it needs the usage serverAuth, its intermediates after it in the same file, and its root in %[1]s: %[4]s",
			files.CA, files.Cert, err, renewalAdvice(files, leaf))
	}
	return nil
}

package broker

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/login"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// loginFaults returns what keeps clients from signing in now, and warnings of what soon will.
func (b *Broker) loginFaults(now time.Time) (faults, warnings []string) {
	const (
		cure       = `run "holdfast certs renew --tenant system", or get a new one from its CA`
		clientCure = `run "holdfast certs renew --within 30d", or get new ones from their CA`
	)
	current := b.current()
	faults, warnings = current.clients.Providers.Check(now)
	for _, own := range slices.Concat(pki.ServedChains(current.TLS)...) {
		if now.After(own.NotAfter) {
			faults = append(faults, fmt.Sprintf("the broker's certificate %q expired at %s; %s", own.Subject, own.NotAfter.UTC().Format(time.RFC3339), cure))
		} else if pki.ExpiresSoon(own, now) {
			warnings = append(warnings, fmt.Sprintf("the broker's certificate %q expires at %s; %s", own.Subject, own.NotAfter.UTC().Format(time.RFC3339), cure))
		}
	}
	expiring := slices.DeleteFunc(b.clients.ClientCertificates(), func(c *x509.Certificate) bool { return !pki.ExpiresSoon(c, now) })
	if len(expiring) > 0 {
		first := slices.MinFunc(expiring, byExpiry)
		warnings = append(warnings, fmt.Sprintf("connections whose certificates expire soon: %d; the first is %s, at %s; %s",
			len(expiring), login.Describe(first), first.NotAfter.UTC().Format(time.RFC3339), clientCure))
	}
	return faults, warnings
}

func byExpiry(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) }

// expiry is when a certificate or a CRL ends. The kinds are broker, ca, crl and client. Kind and name together are unique.
type expiry struct {
	kind, name string
	time       time.Time
}

// expiries has one entry for all connected clients, with the earliest of their times.
func (b *Broker) expiries() (all []expiry) {
	current := b.current()
	cas, crls := current.clients.Providers.Expiries()
	for kind, times := range map[string]map[string]time.Time{"ca": cas, "crl": crls} {
		for name, at := range times {
			all = append(all, expiry{kind, name, at})
		}
	}
	named := map[string]bool{}
	for _, chain := range pki.ServedChains(current.TLS) {
		if len(chain) > 0 && !named[chain[0].Subject.CommonName] {
			named[chain[0].Subject.CommonName] = true
			all = append(all, expiry{"broker", chain[0].Subject.CommonName, chain[0].NotAfter})
		}
	}
	if clients := b.clients.ClientCertificates(); len(clients) > 0 {
		all = append(all, expiry{"client", "earliest", slices.MinFunc(clients, byExpiry).NotAfter})
	}
	return all
}

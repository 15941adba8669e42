package pki

import (
	"crypto/x509"
	"time"
)

// expiryWarning is how long before its end a long-lived certificate counts as expiring.
const expiryWarning = 30 * 24 * time.Hour

// ExpiresSoon reports whether a certificate has ended or is due for renewal: in its last 30 days,
// or in the last third of a short life.
func ExpiresSoon(certificate *x509.Certificate, now time.Time) bool {
	return !now.Before(RenewalTime(certificate))
}

// RenewalTime is when ExpiresSoon becomes true, for callers that do not keep the certificate.
func RenewalTime(certificate *x509.Certificate) time.Time {
	life := max(0, certificate.NotAfter.Sub(IssuedAt(certificate)))
	return certificate.NotAfter.Add(-min(expiryWarning, life/3))
}

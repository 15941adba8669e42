package pki

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/atomicfile"
)

// backdate lets a device whose clock is behind accept a new certificate.
const backdate = 24 * time.Hour

// startOf is when a certificate that is made now becomes valid. validFrom may be zero, and can only make that earlier.
func startOf(now, validFrom time.Time) time.Time {
	usual := now.Add(-backdate)
	if validFrom.IsZero() || validFrom.After(usual) {
		return usual
	}
	return validFrom
}

// EarlyStart is the ValidFrom that a certificate was ordered with. It is zero if there was none, and for another CA's.
func EarlyStart(certificate *x509.Certificate) time.Time {
	// The time of issue can be set a little ahead of the clock, and the second day allows for that.
	if IssuedAt(certificate).Sub(certificate.NotBefore) < 2*backdate {
		return time.Time{}
	}
	return certificate.NotBefore
}

// UsualStart is NotBefore as it would be without an early start, so it tells the issuer's clock.
func (e Entry) UsualStart() time.Time {
	if e.Leaf == nil || EarlyStart(e.Leaf).IsZero() {
		return e.NotBefore
	}
	return IssuedAt(e.Leaf).Add(-backdate).Truncate(time.Second)
}

// StartBy makes the CA's own certificate valid from a time on, since some devices check its dates too.
// The key and the name stay, so earlier copies of ca.pem go on working. It reports whether ca.pem has changed.
// Only a CA that Holdfast has made can change.
func (a *Authority) StartBy(validFrom time.Time) (changed bool, err error) {
	if a.StartsBy(validFrom) || !a.isOurs() {
		return false, nil
	}
	err = locked(a.dir, func() error {
		trusted, err := ReadCertificates(caPath(a.dir))
		if err != nil {
			return err
		}
		i := slices.IndexFunc(trusted, a.issuer.Equal)
		if i < 0 {
			return fmt.Errorf("%s has changed meanwhile; repeat this command", caPath(a.dir))
		}
		template := rootTemplate(a.issuer.Subject.CommonName, validFrom)
		template.NotAfter, template.SubjectKeyId = a.issuer.NotAfter, a.issuer.SubjectKeyId
		der, err := x509.CreateCertificate(rand.Reader, template, template, a.key.Public(), a.key)
		if err != nil {
			return err
		}
		trusted[i], err = x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		a.issuer, a.trusted = trusted[i], trusted
		return atomicfile.Write(caPath(a.dir), encodeAll(trusted), certificateMode)
	})
	return err == nil, err
}

// StartsBy reports whether the CA's own certificate is valid from that time on. Any is from the zero time.
func (a *Authority) StartsBy(validFrom time.Time) bool {
	return validFrom.IsZero() || !a.issuer.NotBefore.After(validFrom)
}

// CertificateFile is where ca.pem is.
func (a *Authority) CertificateFile() string { return caPath(a.dir) }

func (a *Authority) isOurs() bool {
	name, err := rootName(a.key)
	return err == nil && a.issuer.Subject.CommonName == name && bytes.Equal(a.issuer.RawSubject, a.issuer.RawIssuer)
}

package pki

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
)

// SiteConfig serves browsers with a certificate of any CA, and asks them for none. New connections
// see whichever good pair is in the files.
func SiteConfig(cert, key string, log *slog.Logger) (*tls.Config, error) {
	pair, err := watch(Files{Cert: cert, Key: key}, log, func([]*x509.Certificate) error { return nil })
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return pair.current(), nil },
	}, nil
}

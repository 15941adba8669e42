package pki

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
)

// ClientConfig presents the certificate in files, and trusts only its CA.
func ClientConfig(files Files) (*tls.Config, error) {
	roots, err := readRoots(files.CA)
	if err != nil {
		return nil, err
	}
	pair, _, err := readPair(files)
	if err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, Certificates: []tls.Certificate{*pair}}, nil
}

// WorkerConfig is ClientConfig for a process that outlives its certificate: new connections
// present whichever good pair is in the files.
func WorkerConfig(files Files, log *slog.Logger) (*tls.Config, error) {
	roots, err := readRoots(files.CA)
	if err != nil {
		return nil, err
	}
	pair, err := watch(files, log, func([]*x509.Certificate) error { return nil })
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:           tls.VersionTLS12,
		RootCAs:              roots,
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return pair.current(), nil },
	}, nil
}

// ServerConfig requires and verifies client certificates. New connections see whichever good
// pair is in the files.
func ServerConfig(files Files) (*tls.Config, error) {
	return BrokerConfig(files, nil, slog.New(slog.DiscardHandler))
}

// BrokerConfig is ServerConfig for a certificate that must name all of hosts. It logs replacements.
// A client that cannot use that certificate gets the one in files.RSA(), if that is there.
func BrokerConfig(files Files, hosts []string, log *slog.Logger) (*tls.Config, error) {
	roots, err := readRoots(files.CA)
	if err != nil {
		return nil, err
	}
	pairs, err := watchServerPairs(files, roots, hosts, log)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		ClientAuth:     tls.RequireAndVerifyClientCert,
		ClientCAs:      roots,
		GetCertificate: pairs.choose,
	}, nil
}

func readRoots(path string) (*x509.CertPool, error) {
	certificates, err := ReadCertificates(path)
	if err != nil {
		return nil, explainMissing(err)
	}
	return poolOf(certificates), nil
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

func readPair(files Files) (*tls.Certificate, []*x509.Certificate, error) {
	chain, err := ReadCertificates(files.Cert)
	if err != nil {
		return nil, nil, explainUnreadable(files, err)
	}
	key, err := readKey(files.Key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, fmt.Errorf("%w; put the file there, or else %s", err, replacementAdvice(files))
	}
	if err != nil {
		return nil, nil, explainMissing(err)
	}
	// TLS wants the holder's certificate first, and some CAs hand out the chain in reverse.
	leaf := slices.IndexFunc(chain, func(c *x509.Certificate) bool { return belongsTo(key, c) })
	if leaf < 0 {
		return nil, nil, fmt.Errorf("%s is not the key of %s; replace both files, with a pair that belongs together: %s", files.Key, files.Cert, replacementAdvice(files))
	}
	chain[0], chain[leaf] = chain[leaf], chain[0]
	if err := checkDates(files, chain[0]); err != nil {
		return nil, nil, err
	}
	pair := &tls.Certificate{PrivateKey: key, Leaf: chain[0]}
	for _, certificate := range chain {
		pair.Certificate = append(pair.Certificate, certificate.Raw)
	}
	return pair, chain, nil
}

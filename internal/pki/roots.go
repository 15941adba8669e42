package pki

import (
	"crypto/sha256"
	"crypto/x509"
	"log/slog"
	"os"
	"sync"
)

// WatchRoots returns a function that gives the last good roots that the file held. A tls.Config
// cannot change its roots, so a process that outlives its CA asks before each connection.
func WatchRoots(path string, log *slog.Logger) (func() *x509.CertPool, error) {
	digest := func() [sha256.Size]byte {
		text, _ := os.ReadFile(path) // readRoots says why it cannot be read
		return sha256.Sum256(text)
	}
	seen := digest()
	roots, err := readRoots(path)
	if err != nil {
		return nil, err
	}
	var mutex sync.Mutex
	return func() *x509.CertPool {
		mutex.Lock()
		defer mutex.Unlock()
		now := digest()
		if now == seen {
			return roots
		}
		seen = now
		if next, err := readRoots(path); err != nil {
			log.Warn("keeping the old CAs, because the new file is not usable", "error", err)
		} else {
			log.Info("loaded new CAs", "file", path)
			roots = next
		}
		return roots
	}, nil
}

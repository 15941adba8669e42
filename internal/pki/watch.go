package pki

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"os"
	"sync"
	"time"
)

// watchedPair is the last good certificate and key that two files held.
type watchedPair struct {
	files Files
	check func(chain []*x509.Certificate) error
	log   *slog.Logger

	mutex sync.Mutex
	pair  *tls.Certificate
	// loaded and refused are digests of the files' contents; a copy can keep a file's size and time.
	loaded, refused [sha256.Size]byte
}

func watch(files Files, log *slog.Logger, check func([]*x509.Certificate) error) (*watchedPair, error) {
	w := &watchedPair{files: files, check: check, log: log}
	return w, w.load(w.digest())
}

// current costs two small reads, which is little beside the handshake that calls it. It is nil until a pair has been loaded.
func (w *watchedPair) current() *tls.Certificate {
	digest := w.digest()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if digest == w.loaded {
		return w.pair
	}
	// A refused pair is tried again, since one that is not valid yet becomes so.
	if err := w.load(digest); err == nil {
		w.log.Info("loaded a new certificate", "file", w.files.Cert, "expires", w.pair.Leaf.NotAfter)
	} else if digest != w.refused {
		w.refused = digest
		w.logRefusal(err)
	}
	return w.pair
}

func (w *watchedPair) logRefusal(err error) {
	if w.pair == nil {
		w.log.Warn("a new certificate is not usable", "error", err)
	} else {
		w.log.Warn("keeping the old certificate, because the new one is not usable", "error", err)
	}
}

func (w *watchedPair) load(digest [sha256.Size]byte) error {
	pair, chain, err := readPair(w.files)
	if err != nil {
		return err
	}
	if err := w.check(chain); err != nil {
		return err
	}
	if ExpiresSoon(pair.Leaf, time.Now()) {
		w.log.Warn("a certificate expires soon", "file", w.files.Cert, "expires", pair.Leaf.NotAfter, "cure", renewalAdvice(w.files, pair.Leaf))
	}
	WarnIfExposed(w.log, w.files.Key)
	w.pair, w.loaded = pair, digest
	return nil
}

// digest leaves it to load to say why a file cannot be read.
func (w *watchedPair) digest() [sha256.Size]byte {
	certificate, _ := os.ReadFile(w.files.Cert)
	key, _ := os.ReadFile(w.files.Key)
	return sha256.Sum256(append(certificate, key...))
}

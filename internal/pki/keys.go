package pki

import (
	"crypto"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"runtime"
)

// WarnIfExposed logs a warning if other users can read the key or secret at path.
func WarnIfExposed(log *slog.Logger, path string) {
	// Windows has access lists, which a file's mode does not show.
	if info, err := os.Stat(path); err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o044 != 0 {
		log.Warn("other users can read a secret file", "file", path, "mode", fmt.Sprintf("%04o", info.Mode().Perm()), "cure", "run chmod 600 on it")
	}
}

// HasAuthorityKey reports whether the folder has a CA's key.
func HasAuthorityKey(dir string) bool { return exists(caKeyPath(dir)) }

// KeyFile is where the authority's key is.
func (a *Authority) KeyFile() string { return caKeyPath(a.dir) }

// Certifies reports whether the certificate is for this public key.
func Certifies(certificate *x509.Certificate, public crypto.PublicKey) bool {
	key, ok := public.(interface{ Equal(crypto.PublicKey) bool })
	return ok && key.Equal(certificate.PublicKey)
}

// HasOtherKey reports whether the key file holds a key that is not the certificate's.
func (e Entry) HasOtherKey() bool {
	key, err := readKey(e.Files.Key)
	return err == nil && e.Leaf != nil && !belongsTo(key, e.Leaf)
}

// HasOwnKey reports whether the key file holds the certificate's key.
func (e Entry) HasOwnKey() bool {
	key, err := readKey(e.Files.Key)
	return err == nil && e.Leaf != nil && belongsTo(key, e.Leaf)
}

// HasKey reports whether the key file is there. If it is not, only the certificate's holder has the key.
func (f Files) HasKey() bool { return exists(f.Key) }

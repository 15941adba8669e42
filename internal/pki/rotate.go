package pki

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/atomicfile"
)

// A rotation's state is in its files, and a step that was interrupted can be repeated.
//
//	after   ca.pem    ca.key  also there
//	start   old, new  old     ca-next.key
//	switch  old, new  new     ca-old.key
//	finish  new       new
func nextKeyPath(dir string) string { return filepath.Join(dir, "ca-next.key") }
func oldKeyPath(dir string) string  { return filepath.Join(dir, "ca-old.key") }

// StartRotation makes a new CA and adds it to ca.pem. The old one still signs.
func StartRotation(dir string) error {
	return rotate(dir, func(trusted []*x509.Certificate) error {
		if exists(oldKeyPath(dir)) && !exists(nextKeyPath(dir)) {
			return errors.New(`the last rotation is not finished; run "holdfast certs rotate finish" first`)
		}
		oldKey, err := readKey(caKeyPath(dir))
		if err != nil {
			return fmt.Errorf("a rotation needs the CA's key (%w); run it where that key is, or with your own CA put its new root into ca.pem yourself", err)
		}
		key, err := ensureKey(nextKeyPath(dir), generateP256)
		if err != nil || hasRootOf(key, trusted) {
			return err
		}
		// The devices that needed an early start of the old CA need one of the new.
		var validFrom time.Time
		if _, old := splitByKey(trusted, oldKey); len(old) > 0 {
			validFrom = EarlyStart(old[0])
		}
		root, err := selfSign(key, validFrom)
		if err != nil {
			return err
		}
		return atomicfile.Write(caPath(dir), append(encodeAll(trusted), root...), 0o644)
	})
}

// SwitchAuthority has the new CA sign from now on.
func SwitchAuthority(dir string) error {
	return rotate(dir, func(trusted []*x509.Certificate) error {
		if exists(oldKeyPath(dir)) && !exists(nextKeyPath(dir)) {
			return nil
		}
		if key, err := readKey(nextKeyPath(dir)); err != nil || !hasRootOf(key, trusted) {
			return errors.New(`ca.pem has no new CA to switch to; run "holdfast certs rotate start" first`)
		}
		old, err := os.ReadFile(caKeyPath(dir))
		if err != nil {
			return err
		}
		if err := atomicfile.Write(oldKeyPath(dir), old, 0o600); err != nil {
			return err
		}
		return os.Rename(nextKeyPath(dir), caKeyPath(dir))
	})
}

// FinishRotation takes the old CA out of ca.pem, and deletes its key. First, approve gets the
// unexpired certificates in dir that this ends.
func FinishRotation(dir string, approve func(ending []Entry) error) error {
	return rotate(dir, func(trusted []*x509.Certificate) error {
		if !exists(oldKeyPath(dir)) || exists(nextKeyPath(dir)) {
			return errors.New(`there is no old CA to drop; "holdfast certs rotate start" and "holdfast certs rotate switch" come first`)
		}
		key, err := readKey(oldKeyPath(dir))
		if err != nil {
			return err
		}
		kept, dropped := splitByKey(trusted, key)
		if len(kept) == 0 {
			return fmt.Errorf("%s has only the old CA; put back the copy that has the new one too", caPath(dir))
		}
		entries, err := List(dir)
		if err != nil {
			return err
		}
		if err := approve(slices.DeleteFunc(entries, func(e Entry) bool { return !e.dependsOn(dropped) })); err != nil {
			return err
		}
		if err := atomicfile.Write(caPath(dir), encodeAll(kept), 0o644); err != nil {
			return err
		}
		return os.Remove(oldKeyPath(dir))
	})
}

func rotate(dir string, step func(trusted []*x509.Certificate) error) error {
	if _, err := os.Stat(caPath(dir)); err != nil {
		return explainMissing(err)
	}
	return locked(dir, func() error {
		if info, err := os.Lstat(caKeyPath(dir)); err == nil && info.Mode()&os.ModeSymlink != 0 {
			return fmt.Errorf("%s is a link; rotate the CA in the folder that has the key itself, with --dir", caKeyPath(dir))
		}
		trusted, err := ReadCertificates(caPath(dir))
		if err != nil {
			return err
		}
		return step(trusted)
	})
}

func (e Entry) dependsOn(issuers []*x509.Certificate) bool {
	return e.InPlace() && time.Now().Before(e.NotAfter) &&
		slices.ContainsFunc(issuers, func(ca *x509.Certificate) bool { return e.Leaf.CheckSignatureFrom(ca) == nil })
}

func splitByKey(certificates []*x509.Certificate, key crypto.Signer) (others, own []*x509.Certificate) {
	for _, certificate := range certificates {
		if belongsTo(key, certificate) {
			own = append(own, certificate)
		} else {
			others = append(others, certificate)
		}
	}
	return others, own
}

func hasRootOf(key crypto.Signer, certificates []*x509.Certificate) bool {
	_, own := splitByKey(certificates, key)
	return len(own) > 0
}

func encodeAll(certificates []*x509.Certificate) (text []byte) {
	for _, certificate := range certificates {
		text = append(text, encodeCertificate(certificate.Raw)...)
	}
	return text
}

package access

import (
	"bytes"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/xdg-go/scram"
)

const (
	// basicIterations is OWASP's figure for PBKDF2 with HMAC-SHA-256.
	basicIterations = 600_000
	// SCRAMIterations is lower, since in SCRAM it is the device that does the work. RFC 7677 asks for 4,096.
	SCRAMIterations = 15_000
	// SaltBytes is the length of every salt.
	SaltBytes = 16
	// MaxPasswordBytes bounds what SetPassword takes.
	MaxPasswordBytes = 1024

	minIterations, maxIterations = 4096, 10_000_000
)

// Secret is what is kept of a password.
type Secret struct {
	Salt       []byte `json:"salt"`
	Iterations int    `json:"iterations"`
	// Key is the PBKDF2 hash, or SCRAM's stored key.
	Key       []byte `json:"key"`
	ServerKey []byte `json:"serverKey,omitempty"`
}

// SetPassword replaces the secret, for the credential's Kind. An empty Kind becomes Basic.
func (c *Credential) SetPassword(password string) error {
	switch {
	case password == "":
		return errors.New("the password is empty; give one line of text")
	case len(password) > MaxPasswordBytes:
		return fmt.Errorf("the password is longer than %d bytes; choose a shorter one", MaxPasswordBytes)
	case !utf8.ValidString(password) || strings.ContainsFunc(password, unicode.IsControl):
		return errors.New("the password has a line break, a control character or bytes that are not UTF-8; give one line of text")
	}
	if c.Kind == "" {
		c.Kind = Basic
	}
	salt, iterations := make([]byte, SaltBytes), SCRAMIterations
	_, _ = rand.Read(salt) // it never fails
	if c.Kind == Basic {
		iterations = basicIterations
	}
	secret, err := derive(c.Kind, password, salt, iterations)
	if err == nil {
		c.Secret = secret
	}
	return err
}

// Verify reports whether password is the credential's; it does not look at the expiry. Every call
// takes a Basic credential's time, so that the time does not tell which user names exist.
func (c Credential) Verify(password []byte) bool {
	usable := c.Secret.check(c.Kind) == nil
	if !usable || c.Kind != Basic {
		_, _ = derive(Basic, string(password), make([]byte, SaltBytes), basicIterations)
	}
	if !usable {
		return false
	}
	derived, err := derive(c.Kind, string(password), c.Secret.Salt, c.Secret.Iterations)
	// HMAC pads its key with zeros, so trailing ones would not change the hash.
	return err == nil && subtle.ConstantTimeCompare(derived.Key, c.Secret.Key) == 1 && !bytes.HasSuffix(password, []byte{0})
}

// SCRAM returns what a SCRAM server needs. It is of use only for the SCRAM kinds.
func (c Credential) SCRAM() scram.StoredCredentials {
	factors := scram.KeyFactors{Salt: string(c.Secret.Salt), Iters: c.Secret.Iterations}
	return scram.StoredCredentials{KeyFactors: factors, StoredKey: c.Secret.Key, ServerKey: c.Secret.ServerKey}
}

func (k Kind) hash() scram.HashGeneratorFcn {
	if k == SCRAMSHA512 {
		return scram.SHA512
	}
	return scram.SHA256
}

func derive(kind Kind, password string, salt []byte, iterations int) (Secret, error) {
	if kind == Basic {
		key, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
		return Secret{Salt: salt, Iterations: iterations, Key: key}, err
	}
	client, err := kind.hash().NewClient("", password, "")
	if err != nil {
		return Secret{}, errors.New("the password has a character that SCRAM forbids (RFC 4013); choose another")
	}
	stored, err := client.GetStoredCredentialsWithError(scram.KeyFactors{Salt: string(salt), Iters: iterations})
	return Secret{Salt: salt, Iterations: iterations, Key: stored.StoredKey, ServerKey: stored.ServerKey}, err
}

func (s Secret) check(kind Kind) error {
	keyBytes := kind.hash()().Size()
	serverKeyBytes := keyBytes
	if kind == Basic {
		serverKeyBytes = 0
	}
	if len(s.Salt) != SaltBytes || len(s.Key) != keyBytes || len(s.ServerKey) != serverKeyBytes || s.Iterations < minIterations || s.Iterations > maxIterations {
		return fmt.Errorf("it has no password of the kind %s; set one", kind)
	}
	return nil
}

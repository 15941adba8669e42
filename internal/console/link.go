package console

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// A link's token is signed with the administrator's private key. Whoever can read that may do all that
// the console does, so a link needs no secret of its own and no call to the console.
//
//	version (1) | Unix nanoseconds (8) | random (7) | HMAC-SHA-256 of those (32)
const (
	linkVersion     = 1
	linkSignedBytes = 16
	// linkLife is for how long an unused link works.
	linkLife = time.Hour
	// linkSkew allows for the clock of another machine that makes a link.
	linkSkew     = time.Minute
	maxUsedLinks = 1000
	minKeyBytes  = 32
	pathLink     = "/login"
)

var errBadLink = errors.New(`the link was used already, is too old, or is another installation's; get a new one with "holdfast console link"`)

// NewLink returns a link that logs in once, as an administrator, to the running console of the installation in dir.
func NewLink(dir config.Dir, site config.Console) (string, error) {
	key, err := readLinkKey(dir)
	if err != nil {
		return "", fmt.Errorf(`a link is signed with the administrator's key: %w; run this as a user who may read it, or make it with "holdfast certs issue admin --tenant system --role admin"`, err)
	}
	return site.BrowserURL() + linkPath(key, time.Now()), nil
}

func readLinkKey(dir config.Dir) ([]byte, error) {
	path := pki.FilesOf(dir.PKI(), pki.Admin()).Key
	key, err := os.ReadFile(path)
	if err == nil && len(key) < minKeyBytes {
		err = fmt.Errorf("%s is too short to be a key", path)
	}
	return key, err
}

func linkPath(key []byte, now time.Time) string {
	token := make([]byte, linkSignedBytes)
	_, _ = rand.Read(token) // it never fails
	token[0] = linkVersion
	binary.BigEndian.PutUint64(token[1:], uint64(now.UnixNano()))
	return pathLink + "?token=" + base64.RawURLEncoding.EncodeToString(append(token, signLink(key, token)...))
}

func signLink(key, signed []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte("holdfast console link"))
	mac.Write(signed)
	return mac.Sum(nil)
}

// links lets each link in once, so that one in a browser's history or a proxy's log is worthless.
type links struct {
	dir config.Dir
	// ownKey serves an installation with only other makers' brokers, which has no administrator's key.
	ownKey []byte

	mutex sync.Mutex
	// used has every link made after since that has been used and could still work.
	used  map[string]time.Time
	since time.Time
}

func newLinks(dir config.Dir, now time.Time) *links {
	return &links{dir: dir, ownKey: []byte(rand.Text()), used: map[string]time.Time{}, since: now}
}

func (l *links) key() []byte {
	if key, err := readLinkKey(l.dir); err == nil {
		return key
	}
	return l.ownKey
}

func (l *links) redeem(text string, now time.Time) error {
	token, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(token) < linkSignedBytes || token[0] != linkVersion {
		return errBadLink
	}
	signed := token[:linkSignedBytes]
	if !hmac.Equal(token[linkSignedBytes:], signLink(l.key(), signed)) {
		return errBadLink
	}
	made := time.Unix(0, int64(binary.BigEndian.Uint64(signed[1:])))
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if _, used := l.used[string(signed)]; used || made.Before(l.since) || now.Sub(made) > linkLife || made.Sub(now) > linkSkew {
		return errBadLink
	}
	l.used[string(signed)] = made
	if len(l.used) > maxUsedLinks {
		l.since = now
		maps.DeleteFunc(l.used, func(_ string, made time.Time) bool { return made.Before(now) })
	}
	return nil
}

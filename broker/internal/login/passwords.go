package login

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
)

const maxRemembered = 100_000

// fingerprint is a hash by which a secret or a key is recognised.
type fingerprint [sha256.Size]byte

func secretOf(credential access.Credential) fingerprint { return sha256.Sum256(credential.Secret.Key) }

// passwords checks logins against the registry's credentials. It outlives reloads.
type passwords struct {
	registry *access.Registry
	// hashing leaves half of the processors to traffic.
	hashing *limiter
	decoy   atomic.Pointer[access.Credential]

	pepper []byte
	mu     sync.Mutex
	// remembered has a quick hash of each user's last right password, so that reconnecting skips the slow one.
	remembered map[string]fingerprint
}

func newPasswords(registry *access.Registry) *passwords {
	return &passwords{
		registry: registry, hashing: newLimiter(max(1, runtime.GOMAXPROCS(0)/2)),
		pepper: []byte(rand.Text()), remembered: map[string]fingerprint{},
	}
}

func (p *passwords) signIn(ctx context.Context, r Request, grant *Grant) error {
	credential, unusable := p.find(r.UserName, access.Basic)
	mac := hmac.New(sha256.New, p.pepper)
	mac.Write(credential.Secret.Key)
	mac.Write(r.Password)
	presented := fingerprint(mac.Sum(nil))
	right := p.recall(credential.UserName, presented)
	if !right {
		if err := p.hashing.run(ctx, r.Address, func() { right = credential.Verify(r.Password) }); err != nil {
			return undecided{fmt.Errorf("the password of %s was not checked: %w", describeUser(r.UserName), err)}
		}
	}
	switch {
	case unusable != nil:
		return unusable
	case !right:
		return fmt.Errorf("the password of %s is wrong", describeUser(r.UserName))
	}
	p.remember(credential.UserName, presented)
	return grant.adopt(credential)
}

// find returns the zero credential with any error. Callers check the password against that all the
// same, so that the time taken does not tell which users exist.
func (p *passwords) find(userName string, kind access.Kind) (access.Credential, error) {
	credential, found := p.registry.Credential(userName)
	switch {
	case !found:
		return access.Credential{}, fmt.Errorf(`there is no credential for %s; see "holdfast credentials list"`, describeUser(userName))
	case credential.Kind != kind:
		return access.Credential{}, fmt.Errorf("the credential of %s is of the kind %s, and the client used %s", describeUser(userName), credential.Kind, kind)
	default:
		return credential, nil
	}
}

// recall reports whether the password is the remembered one. A wrong guess makes it forget that
// password, so that further guesses have to go through the slow hash.
func (p *passwords) recall(userName string, presented fingerprint) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	known, found := p.remembered[userName]
	if found && hmac.Equal(known[:], presented[:]) {
		return true
	}
	delete(p.remembered, userName)
	return false
}

func (p *passwords) remember(userName string, right fingerprint) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, found := p.remembered[userName]; !found && len(p.remembered) >= maxRemembered {
		for other := range p.remembered {
			delete(p.remembered, other)
			break
		}
	}
	p.remembered[userName] = right
}

// adopt gives the grant the credential's identity, and ties it to the present password.
func (g *Grant) adopt(credential access.Credential) (err error) {
	g.UserName, g.secret = credential.UserName, secretOf(credential)
	g.Identity, err = tenantIdentity(credential.Identity(), credential.Type)
	if err != nil {
		return fmt.Errorf("the credential of %s is not usable here: %w", describeUser(g.UserName), err)
	}
	return nil
}

func (p *passwords) recheck(g *Grant, now time.Time) (until time.Time, _ error) {
	credential, found := p.registry.Credential(g.UserName)
	var fault string
	switch {
	case !found:
		fault = "was removed"
	case credential.Expired(now):
		fault = "expired at " + stamp(credential.Expires)
	case secretOf(credential) != g.secret:
		fault = "has another password now"
	case credential.Identity() != subjectOf(g.Identity):
		fault = "has another name, tenant or role now"
	default:
		return credential.Expires, nil
	}
	return until, fmt.Errorf("the credential of %s %s", describeUser(g.UserName), fault)
}

// describeUser allows for clients that put their token where the user name belongs.
func describeUser(userName string) string {
	if _, isToken := issuerOf(userName); isToken {
		return "a user name that is a token"
	}
	return fmt.Sprintf("the user %.128q", userName)
}

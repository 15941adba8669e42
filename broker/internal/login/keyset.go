package login

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/MicahParks/jwkset"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

const (
	defaultRefresh = 5 * time.Minute
	retryAfter     = 5 * time.Second
	// fetchGap bounds the fetches that tokens with made-up key IDs can cause.
	fetchGap     = time.Second
	fetchTimeout = 4 * time.Second

	maxKeySetBytes = 1 << 20
	maxKeys        = 100
	minRSABits     = 2048
)

// key verifies tokens. An empty id or algorithm fits any.
type key struct {
	id, algorithm string
	material      crypto.PublicKey // or a secret's bytes
	fingerprint   fingerprint
}

func newPublicKey(public crypto.PublicKey) (key, error) {
	if weak, ok := public.(*rsa.PublicKey); ok && weak.N.BitLen() < minRSABits {
		return key{}, fmt.Errorf("an RSA key has %d bits; use one of %d or more", weak.N.BitLen(), minRSABits)
	}
	der, err := x509.MarshalPKIXPublicKey(public)
	return key{material: public, fingerprint: sha256.Sum256(der)}, err
}

// keySet is a JWKS. Its last good content stays in use while its server is down.
type keySet struct {
	name, url string
	refresh   time.Duration
	client    *http.Client
	log       *slog.Logger
	changed   *atomic.Bool

	fetching chan struct{} // a lock that a login can give up on
	state    atomic.Pointer[keySetState]
}

type keySetState struct {
	keys []key
	// known is set once a fetch has succeeded.
	known   bool
	triedAt time.Time
	failure error
}

func newKeySet(name string, settings config.TokenIssuer, o Options) (s *keySet, err error) {
	s = &keySet{
		name: name, url: settings.JWKS, refresh: cmp.Or(settings.Refresh, defaultRefresh),
		log: o.Logger, changed: o.Previous.changed, fetching: make(chan struct{}, 1),
	}
	var first keySetState
	if before := o.Previous.issuers[settings.Issuer]; before != nil && before.settings.JWKS == s.url {
		first = *before.remote.state.Load()
		first.triedAt = time.Time{} // a reload fetches anew
	}
	s.state.Store(&first)
	s.client, err = newHTTPClient(settings.CA, 0)
	return s, err
}

func (s *keySet) isDue() bool {
	state, pause := s.state.Load(), s.refresh
	if state.failure != nil {
		pause = min(pause, retryAfter)
	}
	return time.Since(state.triedAt) >= pause
}

// find fetches the set anew if it has no key for the token.
func (s *keySet) find(ctx context.Context, id, algorithm string) ([]key, error) {
	if keys := s.state.Load().matching(id, algorithm); len(keys) > 0 {
		return keys, nil
	}
	// The download outlives the login. A cancelled one counts as a try, so logins that time out could
	// otherwise put off every refresh.
	s.fetch(ctx, context.WithoutCancel(ctx))
	state := s.state.Load()
	switch keys := state.matching(id, algorithm); {
	case len(keys) > 0:
		return keys, nil
	case state.failure != nil:
		return nil, undecided{fmt.Errorf("its key %.64q is not known, and the JWKS cannot be fetched: %w", id, state.failure)}
	case ctx.Err() != nil:
		return nil, undecided{fmt.Errorf("its key %.64q is not known, and the JWKS has not come in time", id)}
	default:
		return nil, fmt.Errorf("the JWKS has no key %.64q for %s", id, algorithm)
	}
}

func (s *keySetState) matching(id, algorithm string) (keys []key) {
	for _, k := range s.keys {
		if (id == "" || k.id == "" || k.id == id) && (k.algorithm == "" || k.algorithm == algorithm) {
			keys = append(keys, k)
		}
	}
	return keys
}

// fetch returns after a fetch that began later than the call. Callers that wait together share it.
func (s *keySet) fetch(waiting, downloading context.Context) {
	asked := time.Now()
	select {
	case s.fetching <- struct{}{}:
		defer func() { <-s.fetching }()
	case <-waiting.Done():
		return
	}
	before := s.state.Load()
	if before.triedAt.After(asked) {
		return
	}
	select {
	case <-time.After(time.Until(before.triedAt.Add(fetchGap))):
	case <-waiting.Done():
		return
	}
	next := *before
	next.triedAt = time.Now()
	keys, err := s.download(downloading)
	switch {
	case err == nil:
		next.keys, next.known, next.failure = keys, true, nil
	case downloading.Err() == nil:
		next.failure = err
		if before.failure == nil {
			s.log.Warn("cannot fetch a JWKS", "issuer", s.name, "error", err)
		}
	}
	s.state.Store(&next)
	if next.known != before.known || !slices.EqualFunc(before.keys, next.keys, func(a, b key) bool { return a.fingerprint == b.fingerprint }) {
		s.changed.Store(true)
		s.log.Info("fetched new keys", "issuer", s.name, "keys", len(next.keys))
	}
}

func (s *keySet) download(ctx context.Context) ([]key, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil)
	if err != nil {
		return nil, errBadURL
	}
	status, body, err := call(s.client, request, fetchTimeout, maxKeySetBytes)
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, fmt.Errorf("it answered with status %d", status)
	}
	return parseKeySet(body)
}

// parseKeySet skips keys that it cannot use, as RFC 7517 asks. It also skips symmetric keys, since
// anyone can download the set and sign with them.
func parseKeySet(body []byte) (keys []key, _ error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if err := json.Unmarshal(body, &set); err != nil || set.Keys == nil {
		return nil, errors.New(`its answer is no JSON object with "keys"; use the jwks_uri from the issuer's discovery document`)
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("it has more than %d keys", maxKeys)
	}
	for _, raw := range set.Keys {
		parsed, err := jwkset.NewJWKFromRawJSON(raw, jwkset.JWKMarshalOptions{}, jwkset.JWKValidateOptions{SkipAll: true})
		described := parsed.Marshal()
		if err != nil || described.USE != "" && described.USE != jwkset.UseSig {
			continue
		}
		if k, err := newPublicKey(parsed.Key()); err == nil {
			k.id, k.algorithm = described.KID, described.ALG.String()
			keys = append(keys, k)
		}
	}
	return keys, nil
}

package broker_test

import (
	"crypto/ecdsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

type tokenSigner struct {
	t      *testing.T
	id     string
	method jwt.SigningMethod
	key    any
}

func newTokenSigner(t *testing.T, id string) tokenSigner {
	return tokenSigner{t, id, jwt.SigningMethodES256, newSigningKey(t)}
}

// token is a good one, but for the changes. A nil removes a claim.
func (s tokenSigner) token(changes jwt.MapClaims) presented {
	claims := jwt.MapClaims{
		"iss": "https://id.example.com", "aud": []string{"other", "mqtt"}, "sub": "pump", "tenant": 7, "role": "device",
		"iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(),
	}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(s.method, claims)
	token.Header["kid"] = s.id
	signed, err := token.SignedString(s.key)
	must(s.t, err)
	return presented{password: signed}
}

func issuing(issuer config.TokenIssuer) config.Auth {
	issuer.Issuer, issuer.Audience = "https://id.example.com", "mqtt"
	return config.Auth{JWT: map[string]config.TokenIssuer{"corp": issuer}}
}

func bySecret(t *testing.T) (config.TokenIssuer, tokenSigner) {
	secret := strings.Repeat("s", 32)
	return config.TokenIssuer{Algorithms: []string{"HS256"}, SecretFile: tempFile(t, []byte("\uFEFF"+secret+"\r\n"))},
		tokenSigner{t, "", jwt.SigningMethodHS256, []byte(secret)}
}

func byPublicKey(t *testing.T) (config.TokenIssuer, tokenSigner) {
	signer := newTokenSigner(t, "any")
	var file []byte
	for _, key := range []*ecdsa.PrivateKey{newSigningKey(t), signer.key.(*ecdsa.PrivateKey)} {
		der, err := x509.MarshalPKIXPublicKey(key.Public())
		must(t, err)
		file = append(file, asPEM("PUBLIC KEY", der)...)
	}
	return config.TokenIssuer{Algorithms: []string{"ES256"}, PublicKey: tempFile(t, file)}, signer
}

// jwksServer answers 503 while it has no keys.
type jwksServer struct {
	settings config.TokenIssuer
	signers  atomic.Pointer[[]tokenSigner]
	fetches  atomic.Int64
}

func startJWKS(t *testing.T, signers ...tokenSigner) *jwksServer {
	j := &jwksServer{}
	j.serve(signers...)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		j.fetches.Add(1)
		keys := []map[string]string{{"kty": "novel"}, {"kty": "oct", "kid": "shared", "k": "c2VjcmV0"}}
		for _, signer := range *j.signers.Load() {
			point, _ := signer.key.(*ecdsa.PrivateKey).PublicKey.Bytes()
			encode := base64.RawURLEncoding.EncodeToString
			keys = append(keys, map[string]string{"kty": "EC", "crv": "P-256", "use": "sig", "kid": signer.id, "x": encode(point[1:33]), "y": encode(point[33:])})
		}
		if len(keys) == 2 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"keys": keys})
	}))
	t.Cleanup(server.Close)
	j.settings = config.TokenIssuer{Algorithms: []string{"ES256"}, JWKS: server.URL, CA: tempFile(t, asPEM("CERTIFICATE", server.Certificate().Raw))}
	return j
}

func (j *jwksServer) serve(signers ...tokenSigner) { j.signers.Store(&signers) }

func TestTokensThatDoNotCount(t *testing.T) {
	t.Parallel()
	issuer, signer := byPublicKey(t)
	s := startLogins(t, issuing(issuer), config.AuthJWT)
	soon := time.Now().Add(time.Hour).Unix()
	for _, c := range []struct {
		token presented
		cause string
	}{
		{presented{password: "hunter2"}, "not a JWT"},
		{tokenSigner{t, "", jwt.SigningMethodNone, jwt.UnsafeAllowNoneSignatureType}.token(nil), "algorithm none"},
		{tokenSigner{t, "", jwt.SigningMethodHS256, []byte("the public key")}.token(nil), "algorithm HS256"},
		{signer.token(jwt.MapClaims{"iss": "other"}), "not among auth.jwt"},
		{signer.token(jwt.MapClaims{"iss": nil}), "not among auth.jwt"},
		{signer.token(jwt.MapClaims{"aud": "other"}), "invalid audience"},
		{signer.token(jwt.MapClaims{"aud": nil}), "aud claim is required"},
		{signer.token(jwt.MapClaims{"exp": nil}), "exp claim is required"},
		{signer.token(jwt.MapClaims{"exp": 0}), "expired"},
		{signer.token(jwt.MapClaims{"nbf": soon}), "not valid yet"},
		{signer.token(jwt.MapClaims{"iat": soon}), "before issued"},
		{signer.token(jwt.MapClaims{"sub": nil}), "no sub"},
		{signer.token(jwt.MapClaims{"sub": "+"}), "means something in topics"},
		{signer.token(jwt.MapClaims{"tenant": "7/#"}), "tenant"},
		{signer.token(jwt.MapClaims{"tenant": []int{7, 8}}), "several values"},
		{signer.token(jwt.MapClaims{"tenant": "system", "role": "ingest"}), "only a certificate from ca.pem"},
		{signer.token(jwt.MapClaims{"role": "admin"}), "Holdfast's own"},
	} {
		s.try(c.token).refused(c.cause)
	}
	if strings.Contains(s.Logs(), "hunter2") || strings.Contains(s.Logs(), "eyJ") {
		t.Error("the log has a secret")
	}
}

func TestClaimsGiveTheIdentityAndTheType(t *testing.T) {
	t.Parallel()
	issuer, signer := bySecret(t)
	s := startLogins(t, issuing(issuer), config.AuthJWT)
	reload := func() { must(t, s.Reload(func(o *broker.Options) { o.Auth = issuing(issuer) })) }
	s.try(signer.token(jwt.MapClaims{"tenant": int64(1<<62 + 1), "role": "application"})).is("4611686018427387905 pump application application")

	issuer.Tenant, issuer.Role = config.Mapping{From: "https://example.com/tenant"}, config.Mapping{From: "realm.roles", Pattern: "mqtt-(.+)"}
	issuer.TypeClaims = []config.Claim{{Claim: "kind", Value: "backend"}, {Claim: "realm.heavy", Value: "true"}}
	token := func(kind any) presented {
		return signer.token(jwt.MapClaims{"https://example.com/tenant": "008", "kind": kind, "realm": map[string]any{"heavy": true, "roles": []string{"not-mqtt-x", "mqtt-device"}}})
	}
	reload()
	open := s.try(token("backend")).is("8 pump device application")
	s.try(token(nil)).is("8 pump device device")
	issuer.Type = config.ClientApplication
	reload()
	s.try(token("backend")).is("8 pump device device")
	s.try(token("sensor")).is("8 pump device application")

	open.goesOn()
	issuer.Tenant = config.Mapping{Value: "7"}
	reload()
	open.ends("no longer takes")
}

func TestKeyRotation(t *testing.T) {
	t.Parallel()
	old, next := newTokenSigner(t, "old"), newTokenSigner(t, "next")
	keys := startJWKS(t)
	s := startLogins(t, issuing(keys.settings), config.AuthJWT)
	s.awaitStatus("status 503", "")
	keys.serve(old)
	first := s.try(old.token(nil)).is("7 pump device device")
	keys.serve(old, next)
	second := s.try(next.token(nil)).is("7 pump device device")

	keys.serve()
	keys.settings.Refresh = time.Second
	must(t, s.Reload(func(o *broker.Options) { o.Auth = issuing(keys.settings) }))
	s.awaitStatus("", "its last keys are in use")
	s.try(old.token(nil)).is("7 pump device device")
	first.goesOn()

	keys.serve(next)
	first.ends("has left auth.jwt.corp")
	second.goesOn()
}

func TestUnknownKeysCauseOneFetchASecondAtMost(t *testing.T) {
	t.Parallel()
	began, keys := time.Now(), startJWKS(t, newTokenSigner(t, "real"))
	s := startLogins(t, issuing(keys.settings), config.AuthJWT)
	var clients sync.WaitGroup
	for i := range 20 {
		clients.Go(func() { s.try(newTokenSigner(t, strings.Repeat("k", i+1)).token(nil)).refused("has no key") })
	}
	clients.Wait()
	if fetches, took := keys.fetches.Load(), time.Since(began); fetches < 1 || fetches > 1+int64(took/time.Second) {
		t.Errorf("%d fetches in %s", fetches, took)
	}
}

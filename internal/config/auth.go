package config

import (
	"cmp"
	"regexp"
	"slices"
	"time"
)

// TLSMode says who presents a certificate.
type TLSMode string

// The TLS modes.
const (
	TLSMutual TLSMode = "mutual"
	// TLSServer asks for a client certificate only if AuthX509 is listed, and goes on without one.
	TLSServer TLSMode = "server"
	TLSNone   TLSMode = "none"
)

// AuthMethod is a way to learn a client's identity.
type AuthMethod string

// The authentication methods.
const (
	AuthX509      AuthMethod = "x509"
	AuthBasic     AuthMethod = "basic"
	AuthSCRAM     AuthMethod = "scram"
	AuthJWT       AuthMethod = "jwt"
	AuthHTTP      AuthMethod = "http"
	AuthAnonymous AuthMethod = "anonymous"
)

// Auth configures the authentication methods that listeners choose from.
type Auth struct {
	X509 X509                   `yaml:"x509"`
	JWT  map[string]TokenIssuer `yaml:"jwt"`
	HTTP AuthService            `yaml:"http"`
}

// X509 adds to the CAs in ca.pem.
type X509 struct {
	Authorities map[string]Authority `yaml:"authorities"`
	CRLs        []string             `yaml:"crls"`
}

// Authority says how to read the certificates of one CA.
type Authority struct {
	// CA is a PEM file. If it is empty, the entry applies to certificates issued under ca.pem whose
	// subject is not laid out like Holdfast's own.
	CA     string  `yaml:"ca"`
	Name   Mapping `yaml:"name"`
	Tenant Mapping `yaml:"tenant"`
	Role   Mapping `yaml:"role"`
	Type   Mapping `yaml:"type"`
}

// CertificateFields are what a Mapping can take from a certificate.
var CertificateFields = []string{"cn", "o", "ou", "serial_number", "uid", "dc", "l", "st", "c", "dns", "uri", "email"}

// Mapping gives one part of an identity. That is either the fixed Value, or comes from the certificate's
// field or token's claim named in From, of whose values exactly one must match Pattern.
type Mapping struct {
	Value   string `yaml:"value"`
	From    string `yaml:"from"`
	Pattern string `yaml:"pattern"`
}

// Compile returns Pattern, anchored at both ends so that a longer value cannot slip through.
func (m Mapping) Compile() (*regexp.Regexp, error) {
	if _, err := regexp.Compile(m.Pattern); err != nil {
		return nil, err
	}
	return regexp.Compile(`^(?:` + cmp.Or(m.Pattern, `(?s:.*)`) + `)$`)
}

// TokenIssuer is one source of JWTs. It has one of Secret, SecretFile, PublicKey and JWKS.
type TokenIssuer struct {
	Issuer     string   `yaml:"issuer"`
	Audience   string   `yaml:"audience"`
	Algorithms []string `yaml:"algorithms"`

	Secret     string `yaml:"secret"`
	SecretFile string `yaml:"secret_file"`
	PublicKey  string `yaml:"public_key"`
	JWKS       string `yaml:"jwks"`
	// CA replaces the system's roots for JWKS, which is fetched anew after Refresh.
	CA      string        `yaml:"ca"`
	Refresh time.Duration `yaml:"refresh"`

	Name   Mapping `yaml:"name"`
	Tenant Mapping `yaml:"tenant"`
	Role   Mapping `yaml:"role"`
	// Type is the role's if empty. A token that matches all of TypeClaims, if there are any, has the other type.
	Type       ClientType `yaml:"type"`
	TypeClaims []Claim    `yaml:"type_claims"`
}

// Claim is a value that a token may have.
type Claim struct {
	Claim string `yaml:"claim"`
	Value string `yaml:"value"`
}

// AuthService is the HTTP service that judges logins.
type AuthService struct {
	URL         string            `yaml:"url"`
	Timeout     time.Duration     `yaml:"timeout"`
	Concurrency int               `yaml:"concurrency"`
	Headers     map[string]string `yaml:"headers"`
	// CA replaces the system's roots.
	CA string `yaml:"ca"`
	// Type applies where an answer names none. Empty is the role's.
	Type ClientType `yaml:"type"`
}

// Allows reports whether clients may sign in by the method.
func (l Listener) Allows(method AuthMethod) bool {
	if len(l.Auth) == 0 {
		return method == AuthX509
	}
	return slices.Contains(l.Auth, method)
}

// servesIngest reports whether Holdfast's own clients can use the listener.
func (l Listener) servesIngest() bool {
	return (l.TLS == TLSMutual || l.TLS == TLSServer) && l.Allows(AuthX509) && cmp.Or(l.Protocol, ProtocolMQTT) == ProtocolMQTT
}

// resolvePaths resolves the section's relative paths against dir.
func (a *Auth) resolvePaths(dir Dir) {
	for name, authority := range a.X509.Authorities {
		authority.CA = dir.resolve(authority.CA)
		a.X509.Authorities[name] = authority
	}
	for i, path := range a.X509.CRLs {
		a.X509.CRLs[i] = dir.resolve(path)
	}
	for name, issuer := range a.JWT {
		issuer.SecretFile = dir.resolve(issuer.SecretFile)
		issuer.PublicKey = dir.resolve(issuer.PublicKey)
		issuer.CA = dir.resolve(issuer.CA)
		a.JWT[name] = issuer
	}
	a.HTTP.CA = dir.resolve(a.HTTP.CA)
}

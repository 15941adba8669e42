package config

import (
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
)

const (
	// MinTokenSecret is the least that RFC 7518 allows for HS256, in bytes.
	MinTokenSecret = 32
	// maxServiceTimeout leaves a part of a client's ten seconds for its handshake.
	maxServiceTimeout = 8 * time.Second
)

var (
	secretAlgorithms = []string{"HS256", "HS384", "HS512"}
	publicAlgorithms = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}
)

func (c checker) checkAuth(key string, listener Listener) {
	checkChoice(c, key+".tls", listener.TLS, TLSMutual, TLSServer, TLSNone)
	for i, method := range listener.Auth {
		checkChoice(c, element(key+".auth", i), method, AuthX509, AuthBasic, AuthSCRAM, AuthJWT, AuthHTTP, AuthAnonymous)
	}
	host, _, _ := net.SplitHostPort(listener.Address)
	switch {
	case listener.TLS == TLSNone && listener.Allows(AuthX509) && listener.Protocol == ProtocolHTTP:
		c.add(key+".auth", "with tls: none there is no certificate to identify a client; write auth: [basic] or auth: [jwt], or use tls: mutual")
	case listener.TLS == TLSNone && listener.Allows(AuthX509):
		c.add(key+".auth", "with tls: none there is no certificate to identify a client; write auth: [scram] or auth: [anonymous], or use tls: mutual")
	case len(listener.Auth) == 0:
		c.add(key+".auth", "no one could sign in; list a method, as in auth: [x509]")
	case listener.TLS == TLSMutual && listener.Allows(AuthAnonymous):
		c.add(key+".auth", "with tls: mutual every client has a certificate; write auth: [x509], or use tls: server for anonymous clients")
		c.faulty[key+".tls"] = true // or ingest would be reported as shut out too
	case listener.Allows(AuthJWT) && len(c.Auth.JWT) == 0 && !c.isFaulty("auth.jwt"):
		c.add(key+".auth", "jwt needs an issuer whose tokens count; add one under auth.jwt, with its issuer, audience, algorithms and key")
	case listener.Allows(AuthHTTP) && !c.has("auth.http") && !c.isFaulty("auth.http"):
		c.add(key+".auth", "http needs a service to ask; set auth.http.url")
	case listener.TLS == TLSNone && (host == "" || !isLoopback(host)) && slices.ContainsFunc([]AuthMethod{AuthBasic, AuthJWT, AuthHTTP}, listener.Allows):
		c.warn(key+".tls", "passwords and tokens cross the network readable; write tls: server, unless a load balancer ends TLS on a network that you trust")
	}
}

func (c checker) checkProviders() {
	forOwnCA := ""
	for _, name := range sortedKeys(c.Auth.X509.Authorities) {
		key, authority := "auth.x509.authorities."+name, c.Auth.X509.Authorities[name]
		if authority.CA == "" && forOwnCA != "" {
			c.add(key+".ca", "only one entry can be for ca.pem, and %s is; name this CA's file", forOwnCA)
		} else if authority.CA == "" {
			forOwnCA = name
		}
		if authority.Tenant == (Mapping{}) {
			c.add(key+".tenant", "say which tenant this CA speaks for: {value: 7} pins it to one, and {from: o} lets it name any")
		}
		if authority.Role == (Mapping{}) {
			c.add(key+".role", "say which role this CA's certificates have: {value: device} gives all the same, and {from: ou} lets it name any")
		}
		c.checkMappings(key, CertificateFields, authority.Name, authority.Tenant, authority.Role)
		c.checkMapping(key+".type", CertificateFields, authority.Type)
		if authority.Type.Value != "" {
			c.checkType(key+".type.value", ClientType(authority.Type.Value))
		}
	}
	named := map[string]string{}
	for _, name := range sortedKeys(c.Auth.JWT) {
		key, issuer := "auth.jwt."+name, c.Auth.JWT[name]
		c.checkTokenIssuer(key, issuer)
		if other, twice := named[issuer.Issuer]; twice {
			c.add(key+".issuer", "this is also the issuer of auth.jwt.%s, and it decides which entry judges a token; keep one of them", other)
		}
		named[issuer.Issuer] = name
	}
	if c.has("auth.http") {
		c.checkAuthService("auth.http", c.Auth.HTTP)
	}
}

func (c checker) checkTokenIssuer(key string, issuer TokenIssuer) {
	if issuer.Issuer == "" {
		c.add(key+".issuer", "this is missing; write the iss claim of the tokens")
	}
	if issuer.Audience == "" {
		c.add(key+".audience", "this is missing, so tokens meant for other services would count; write the aud claim of the tokens")
	}
	algorithms := publicAlgorithms
	if issuer.Secret+issuer.SecretFile != "" {
		algorithms = secretAlgorithms
	}
	sources := slices.DeleteFunc([]string{issuer.Secret, issuer.SecretFile, issuer.PublicKey, issuer.JWKS}, func(s string) bool { return s == "" })
	switch {
	case len(sources) != 1:
		c.add(key, "this needs one source of keys; set exactly one of secret, secret_file, public_key and jwks")
	case issuer.Secret != "" && len(issuer.Secret) < MinTokenSecret:
		c.add(key+".secret", "a secret this short can be guessed from any token; use %d bytes or more, as from \"openssl rand -hex 32\"", MinTokenSecret)
	case issuer.JWKS != "":
		c.checkServiceURL(key+".jwks", issuer.JWKS, "whoever is on the way can swap the keys")
	case issuer.CA != "" || issuer.Refresh != 0:
		c.add(key, "ca and refresh are for fetching jwks; remove them")
	}
	if c.has(key+".refresh") && issuer.Refresh < time.Second {
		c.add(key+".refresh", "this would flood the issuer; write 1s or more, such as 5m")
	}
	if len(issuer.Algorithms) == 0 {
		c.add(key+".algorithms", "this is missing; list what the tokens are signed with, as in [%s]", algorithms[0])
	}
	for i, algorithm := range issuer.Algorithms {
		if !slices.Contains(algorithms, algorithm) {
			c.add(element(key+".algorithms", i), "%q does not go with this kind of key; choose from %s", algorithm, strings.Join(algorithms, ", "))
		}
	}
	c.checkMappings(key, nil, issuer.Name, issuer.Tenant, issuer.Role)
	c.checkType(key+".type", issuer.Type)
	for i, claim := range issuer.TypeClaims {
		if claim.Claim == "" || claim.Value == "" {
			c.add(element(key+".type_claims", i), "this needs both keys, as in {claim: kind, value: backend}")
		}
	}
}

func (c checker) checkAuthService(key string, service AuthService) {
	c.checkServiceURL(key+".url", service.URL, "passwords cross the network readable")
	if c.has(key+".timeout") && (service.Timeout < time.Millisecond || service.Timeout > maxServiceTimeout) {
		c.add(key+".timeout", "a client has ten seconds to sign in; choose from 1ms to %s", maxServiceTimeout)
	}
	if c.has(key+".concurrency") && (service.Concurrency < 1 || service.Concurrency > 1024) {
		c.add(key+".concurrency", "this is out of range; choose from 1 to 1024")
	}
	for _, name := range sortedKeys(service.Headers) {
		if strings.ContainsFunc(service.Headers[name], func(r rune) bool { return r < ' ' || r == 0x7F }) {
			c.add(child(key+".headers", name), "a header cannot hold a line break or a control character; remove it")
		}
	}
	c.checkType(key+".type", service.Type)
}

// checkServiceURL never quotes the address, whose query may hold a secret.
func (c checker) checkServiceURL(key, address, risk string) {
	switch parsed, err := url.Parse(address); {
	case err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "":
		c.add(key, "this needs a web address; write https://host/path")
	case parsed.Scheme == "http" && !isLoopback(parsed.Hostname()):
		c.warn(key, "without TLS, "+risk+"; use https")
	}
}

func (c checker) checkType(key string, kind ClientType) {
	if kind != "" {
		checkChoice(c, key, kind, ClientDevice, ClientApplication)
	}
}

func (c checker) checkMappings(key string, fields []string, name, tenant, role Mapping) {
	c.checkMapping(key+".name", fields, name)
	c.checkMapping(key+".tenant", fields, tenant)
	c.checkMapping(key+".role", fields, role)
	if _, err := envelope.ParseTenant(tenant.Value); tenant.Value != "" && err != nil {
		c.add(key+".tenant.value", "%q is not a tenant; write an integer or a UUID", tenant.Value)
	}
	if _, known := c.Roles[role.Value]; role.Value != "" && !known {
		c.add(key+".role.value", "there is no role %q under roles; add it, or choose from %s", role.Value, strings.Join(sortedKeys(c.Roles), ", "))
	}
}

// checkMapping checks that From is one of fields. If fields is nil, any From will do.
func (c checker) checkMapping(key string, fields []string, m Mapping) {
	switch pattern, err := m.Compile(); {
	case m.Value != "" && m.From+m.Pattern != "":
		c.add(key, "a fixed value needs no from or pattern; keep one or the other")
	case m.Pattern != "" && m.From == "":
		c.add(key+".from", "this is missing; name what the pattern applies to")
	case err != nil:
		c.add(key+".pattern", "this is no regular expression (%v); write one such as 'device-(.+)', in single quotes", err)
	case pattern.NumSubexp() > 1:
		c.add(key+".pattern", "only one group can give the value; write the others as (?:...)")
	case m.From != "" && fields != nil:
		checkChoice(c, key+".from", m.From, fields...)
	}
}

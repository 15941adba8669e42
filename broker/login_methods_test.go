package broker_test

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// loginMethod makes credentials for devices of tenant 7.
type loginMethod struct {
	site       loginSite
	issue      func(name string, expires time.Time) presented
	falsify    func(presented) presented
	wrongCause string
	revoke     func(name string)
	// The causes for an open connection, and for a new one.
	revokedCauses [2]string
}

func withWrongPassword(p presented) presented {
	p.password += "x"
	return p
}

func byCertificate(t *testing.T) loginMethod {
	root := newOutsideCA(t, "root")
	issuing := root.intermediate("issuing")
	s := startLogins(t, trusting(root.pinned()), config.AuthX509)
	return loginMethod{
		s, func(name string, expires time.Time) presented {
			return presented{certificate: issuing.sign(x509.Certificate{Subject: pkix.Name{CommonName: name}, NotAfter: expires})}
		},
		func(presented) presented { return newOutsideCA(t, "root").device("good") }, "unknown authority",
		func(name string) { s.revoke("7", name) }, [2]string{"revoked", "revoked"},
	}
}

func byCredential(method config.AuthMethod, kind access.Kind, mechanism string) func(*testing.T) loginMethod {
	return func(t *testing.T) loginMethod {
		s := startLogins(t, config.Auth{}, method)
		return loginMethod{
			s, func(name string, expires time.Time) presented {
				if _, exists := s.registry.Credential(name); !exists {
					s.addUser(name, kind)
				}
				s.changeUser(name, func(c *access.Credential) { c.Expires = expires })
				return presented{user: name, password: rightPassword, mechanism: mechanism}
			},
			withWrongPassword, "is wrong",
			func(name string) {
				s.changeUser(name, func(c *access.Credential) { *c = access.Credential{UserName: name, Removed: true} })
			},
			[2]string{"was removed", "no credential"},
		}
	}
}

func byToken(keys func(*testing.T) (config.TokenIssuer, tokenSigner)) func(*testing.T) loginMethod {
	return func(t *testing.T) loginMethod {
		issuer, signer := keys(t)
		s := startLogins(t, issuing(issuer), config.AuthJWT)
		return loginMethod{
			s, func(name string, expires time.Time) presented {
				return signer.token(jwt.MapClaims{"sub": name, "exp": expires.Unix()})
			},
			func(p presented) presented {
				other := signer.token(jwt.MapClaims{"sub": "other"}).password
				return presented{password: other[:strings.LastIndex(other, ".")] + p.password[strings.LastIndex(p.password, "."):]}
			},
			"signature is wrong", func(name string) { s.revoke("7", name) }, [2]string{"revoked", "revoked"},
		}
	}
}

func byService(t *testing.T) loginMethod {
	service := startAuthService(t)
	s := startLogins(t, config.Auth{HTTP: service.settings}, config.AuthHTTP)
	return loginMethod{
		s, func(name string, expires time.Time) presented {
			return service.answering(name, `{"allow": true, "name": "`+name+`", "tenant": 7, "role": "device", "expiresAt": "`+expires.Format(time.RFC3339)+`"}`)
		},
		withWrongPassword, "did not allow",
		func(name string) {
			service.answering(name, `{"allow": false}`)
			s.revoke("7", name)
		},
		[2]string{"revoked", "did not allow"},
	}
}

func TestEachMethodWithGoodWrongExpiredAndRevokedCredentials(t *testing.T) {
	t.Parallel()
	// The methods wait for their expiries together, which t.Parallel would not allow on few processors.
	var methods sync.WaitGroup
	defer methods.Wait()
	for name, prepare := range map[string]func(*testing.T) loginMethod{
		"x509":          byCertificate,
		"basic":         byCredential(config.AuthBasic, access.Basic, ""),
		"SCRAM-SHA-256": byCredential(config.AuthSCRAM, access.SCRAMSHA256, "SCRAM-SHA-256"),
		"SCRAM-SHA-512": byCredential(config.AuthSCRAM, access.SCRAMSHA512, "SCRAM-SHA-512"),
		"jwt secret":    byToken(bySecret),
		"jwt key":       byToken(byPublicKey),
		"jwks": byToken(func(t *testing.T) (config.TokenIssuer, tokenSigner) {
			signer := newTokenSigner(t, "one")
			return startJWKS(t, signer).settings, signer
		}),
		"http": byService,
	} {
		methods.Go(func() { t.Run(name, func(t *testing.T) { prepare(t).test(t) }) })
	}
}

func (m loginMethod) test(t *testing.T) {
	s, later := m.site, time.Now().AddDate(0, 6, 0)
	good := m.issue("good", later)
	bystander := s.try(good).is("7 good device device")
	if allowed, foreign := bystander.publish("7/good/telemetry", "m"), bystander.publish("8/good/telemetry", "m"); allowed != 0 || foreign != 0x87 {
		t.Errorf("its own topic gave 0x%02X, and another tenant's 0x%02X", allowed, foreign)
	}
	refuse := attempt.refused
	if good.certificate != nil {
		refuse = attempt.refusedByTLS
	}
	refuse(s.try(m.falsify(good)), m.wrongCause)

	// A loaded machine may need a longer life to get in at all.
	for life := 1500 * time.Millisecond; ; life *= 2 {
		if life >= patience {
			t.Fatal("no login with a short life got in, so none was seen to expire")
		}
		brief := m.issue("other", time.Now().Add(life))
		if open := s.try(brief); open.connack != nil && open.connack.ReasonCode == 0 {
			open.ends("expired")
			refuse(s.try(brief), "expired")
			break
		}
	}
	stolen := m.issue("other", later)
	open := s.try(stolen).is("7 other device device")
	m.revoke("other")
	open.ends(m.revokedCauses[0])
	s.try(stolen).refused(m.revokedCauses[1])

	bystander.goesOn()
	if logs := s.Logs(); !strings.Contains(logs, "expired") || good.password != "" && strings.Contains(logs, good.password[len(good.password)-10:]) {
		t.Error("the log lacks the expiry, or has a secret")
	}
}

func TestWhichMethodJudges(t *testing.T) {
	t.Parallel()
	issuer, signer := bySecret(t)
	service, settings := startAuthService(t), issuing(issuer)
	settings.HTTP = service.settings
	s := startLogins(t, settings, config.AuthX509, config.AuthBasic, config.AuthSCRAM, config.AuthJWT, config.AuthHTTP, config.AuthAnonymous)
	s.addUser("local", access.Basic)
	const fromService = `{"allow": true, "name": "remote", "tenant": "7", "role": "device"}`
	certificate := &s.authority.Device(t, "7", "certified").Certificates[0]
	local := presented{certificate: certificate, user: "local", password: rightPassword}

	anonymous := s.try(presented{}).is("  anonymous device")
	s.try(presented{certificate: certificate, user: "only a name"}).is("7 certified device device")
	both := s.try(local).is("7 local device device")
	token := s.try(signer.token(nil)).is("7 pump device device")
	s.try(service.answering("remote", fromService)).is("7 remote device device")

	// Nothing gets a second opinion.
	s.try(withWrongPassword(local)).refused("method=basic")
	s.try(presented{user: "only a name"}).refused("method=http")
	s.try(signer.token(jwt.MapClaims{"aud": "other"})).refused("method=jwt")
	s.try(presented{user: "local", password: rightPassword, mechanism: "SCRAM-SHA-256"}).refused("of the kind basic")

	must(t, s.Reload(listenWith(config.TLSServer, config.AuthX509, config.AuthBasic, config.AuthAnonymous)))
	token.ends("no longer takes jwt")
	anonymous.goesOn()
	s.try(presented{user: "only a name"}).refused("nothing that fits")

	must(t, s.Reload(listenWith(config.TLSMutual, config.AuthBasic)))
	anonymous.ends("no longer takes anonymous")
	both.goesOn()
	s.try(presented{user: "local", password: rightPassword}).refusedByTLS("certificate")
	s.revoke("7", "certified")
	both.ends("revoked")
	s.try(local).refused("revoked")

	must(t, s.Reload(listenWith(config.TLSServer, config.AuthAnonymous)))
	s.try(local).is("  anonymous device")
}

func TestAChangedCredentialEndsItsConnectionsWithoutTheirWills(t *testing.T) {
	t.Parallel()
	s := startLogins(t, config.Auth{}, config.AuthSCRAM, config.AuthX509)
	watcher := s.application("watcher").subscribe("7/#", 0)
	s.addUser("u", access.SCRAMSHA256)
	user := presented{user: "u", password: rightPassword, mechanism: "SCRAM-SHA-256", will: "7/u/telemetry/will"}
	open := s.try(user).is("7 u device device")
	s.changeUser("u", func(c *access.Credential) { c.Type = config.ClientApplication })
	open.is("7 u device device").goesOn()
	s.try(user).is("7 u device application")

	s.changeUser("u", func(c *access.Credential) { c.Role = "application" })
	open.ends("another name, tenant or role")
	open = s.try(user).is("7 u application application")
	s.changeUser("u", func(c *access.Credential) { must(t, c.SetPassword("another password")) })
	open.ends("another password")
	attempt{rawClient: watcher}.goesOn() // a will would come before the answer

	s.changeUser("u", func(c *access.Credential) { c.Tenant, c.Role = config.SystemTenant, config.RoleAdmin })
	user.password = "another password"
	s.try(user).refused("only a certificate from ca.pem")
}

func TestARememberedPasswordGoesWithItsCredential(t *testing.T) {
	t.Parallel()
	s := startLogins(t, config.Auth{}, config.AuthBasic)
	s.addUser("u", access.Basic)
	user := presented{user: "u", password: rightPassword}
	s.try(user).is("7 u device device")
	s.changeUser("u", func(c *access.Credential) { must(t, c.SetPassword("another password")) })
	s.try(user).refused("is wrong")
}

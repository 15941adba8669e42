package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

func loadAuth(t *testing.T, overlay string) (*config.Config, config.Problems, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "over.yaml")
	if err := os.WriteFile(file, []byte(overlay), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(config.Source{Dir: "site", Base: []byte(initial()), Overlays: []string{file}})
}

func extraListener(settings string) string {
	return "brokers: {a: {listeners: {x: {address: ':1', " + settings + "}}}}\n"
}

func TestAuthThatCannotWork(t *testing.T) {
	issuer := func(rest string) string { return "auth: {jwt: {x: {issuer: i, audience: a, " + rest + "}}}" }
	authority := func(rest string) string { return "auth: {x509: {authorities: {x: {ca: x.pem, " + rest + "}}}}" }
	const pinned = "tenant: {value: 7}, role: {value: device}, "
	for overlay, want := range map[string]string{
		extraListener("auth: [password]"):                                   "basic or scram",
		extraListener("auth: []"):                                           "no one could sign in",
		extraListener("tls: none, auth: [basic, x509]"):                     "no certificate",
		extraListener("auth: [jwt]"):                                        "add one under auth.jwt",
		extraListener("auth: [http]"):                                       "set auth.http.url",
		"brokers: {a: {listeners: {mqtts: {auth: [basic]}}}}":               "ingest cannot read",
		issuer("algorithms: [RS256]"):                                       "exactly one of",
		issuer("algorithms: [RS256], public_key: k, jwks: 'https://x'"):     "exactly one of",
		issuer("public_key: k"):                                             "algorithms: this is missing",
		issuer("algorithms: [none], public_key: k"):                         "does not go with",
		issuer("algorithms: [RS256, HS256], public_key: k"):                 "does not go with",
		issuer("algorithms: [HS256], secret: hunter2"):                      "32 bytes or more",
		issuer("algorithms: [RS256], jwks: 'ftp://x?hunter2'"):              "https://host/path",
		issuer("algorithms: [RS256], jwks: 'https://x', refresh: 0"):        "1s or more",
		"auth: {jwt: {x: {issuer: i, algorithms: RS256, public_key: k}}}":   "audience: this is missing",
		"auth: {jwt: {x: {audience: a, algorithms: RS256, public_key: k}}}": "issuer: this is missing",
		authority("role: {value: device}"):                                  "pins it to one",
		authority("tenant: {value: 7}"):                                     "which role",
		authority("tenant: {value: system}, role: {value: device}"):         "integer or a UUID",
		authority("tenant: {value: 7}, role: {value: admin}"):               "no role",
		authority(pinned + "name: {from: san}"):                             "cn or o",
		authority(pinned + "name: {from: cn, pattern: 'a)|(b'}"):            "no regular expression",
		authority(pinned + "name: {from: cn, pattern: '(a)(b)'}"):           "only one group",
		authority(pinned + "type: {value: app}"):                            "device or application",
		"auth: {http: {timeout: 1s}}":                                       "https://host/path",
		"auth: {http: {url: 'https://x', timeout: 1m}}":                     "to 8s",
		`auth: {http: {url: 'https://x', headers: {Key: "hunter2\n"}}}`:     "line break",
	} {
		_, _, err := loadAuth(t, overlay)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n got %v\nwant one problem with %q", overlay, err, want)
		}
	}
}

func TestSecretsWithoutTLSGetAWarning(t *testing.T) {
	for overlay, want := range map[string]int{
		extraListener("tls: none, auth: [basic]"):                                            1,
		extraListener("tls: none, auth: [scram]"):                                            0,
		extraListener("tls: server, auth: [basic]"):                                          0,
		"brokers: {a: {listeners: {x: {address: '127.0.0.1:1', tls: none, auth: [basic]}}}}": 0,
		"auth: {http: {url: 'http://auth.example.com'}}":                                     1,
		"auth: {http: {url: 'http://localhost:1'}}":                                          0,
	} {
		if _, warnings, err := loadAuth(t, overlay); err != nil || len(warnings) != want {
			t.Errorf("%s: got warnings %v and error %v, want %d warnings", overlay, warnings, err, want)
		}
	}
}

func TestAuthFilesAreInTheInstallationsFolder(t *testing.T) {
	c, _, err := loadAuth(t, `auth:
  x509: {crls: f, authorities: {x: {ca: f, tenant: {from: o}, role: {from: ou}}}}
  jwt: {x: {issuer: i, audience: a, algorithms: ES256, public_key: f}, y: {issuer: j, audience: a, algorithms: HS256, secret_file: f}}
  http: {url: 'https://x', ca: f}`)
	if err != nil {
		t.Fatal(err)
	}
	for i, path := range []string{c.Auth.X509.CRLs[0], c.Auth.X509.Authorities["x"].CA, c.Auth.JWT["x"].PublicKey, c.Auth.JWT["y"].SecretFile, c.Auth.HTTP.CA} {
		if path != filepath.Join("site", "f") {
			t.Errorf("path %d is %s", i, path)
		}
	}
}

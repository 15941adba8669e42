package mongo_test

import (
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/mongo"
)

func TestRedact(t *testing.T) {
	for url, want := range map[string]string{
		"mongodb://h:1/db?w=majority":                                   "mongodb://h:1/db?w=majority",
		"mongodb://u@[::1]:1,b/":                                        "mongodb://u@[::1]:1,b/",
		"mongodb+srv://u:p%40ss?x@h/db":                                 "mongodb+srv://u:xxxxx@h/db",
		"mongodb://h/?tls=true&tlsCertificateKeyFilePassword=p;q&w=1":   "mongodb://h/?tls=true&tlsCertificateKeyFilePassword=xxxxx&w=1",
		"mongodb://h/?authMechanismProperties=AWS_SESSION_TOKEN:secret": "mongodb://h/?authMechanismProperties=xxxxx",
		"mongodb://u:p/q@h/db":                                          "mongodb://xxxxx",
		"u:p@h":                                                         "xxxxx",
	} {
		if got := mongo.Redact(url); got != want {
			t.Errorf("%s gave %s, want %s", url, got, want)
		}
	}
}

func TestWrongURLIsRefusedWithoutItsPassword(t *testing.T) {
	for url, cure := range map[string]string{
		"mongodb://u:hunter@hunter@127.0.0.1/db":                           "%40",
		"mongodb://u:hunter/hunter@127.0.0.1/db":                           "%2F",
		"mongodb://u:hunter:hunter@127.0.0.1/db":                           "%3A",
		"mongodb://u:%hunter@127.0.0.1/db":                                 "%25",
		"mongodb://u:hunter/db":                                            "user:password@host",
		"mongodb://u:hunter@/db":                                           "user:password@host",
		"mongodb://u:hunter@127.0.0.1/a.b":                                 "database's name",
		"mongodb://127.0.0.1/db&password=hunter":                           "after a ?",
		"mongodb://127.0.0.1/?tlsCertificateKeyFilePassword=%hunter":       "%25",
		"mongodb://127.0.0.1/?tlsCertificateKeyFilePassword=hunter@hunter": "%40",
		"mongodb://u:hunter@127.0.0.1/?tlsCAFile=/missing.pem":             "TLS CA file",
		"mongodb://u:hunter@127.0.0.1/?connectTimeoutMS=soon":              "connectTimeoutMS",
		"mongo://u:hunter@127.0.0.1":                                       "mongodb://",
	} {
		_, err := mongo.Open(url)
		wantWords(t, err, cure)
		if shown := err.Error() + mongo.Redact(url); strings.Contains(shown, "hu") || !store.IsPermanent(err) {
			t.Errorf("%s gave %s, permanent: %t", url, shown, store.IsPermanent(err))
		}
	}
}

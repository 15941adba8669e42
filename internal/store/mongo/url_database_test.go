package mongo

import (
	"strings"
	"testing"
)

func TestAURLWithoutADatabaseGetsTheFallback(t *testing.T) {
	for text, want := range map[string]string{
		"mongodb://h":                                   "mongodb://h/fresh",
		"mongodb://h:1,i:2/?replicaSet=rs0":             "mongodb://h:1,i:2/fresh?replicaSet=rs0",
		"mongodb://h/own?w=1":                           "mongodb://h/own?w=1",
		"mongodb://u:p@h/":                              "mongodb://u:p@h/fresh?authSource=admin",
		"mongodb://u:p@h/?authMechanism=SCRAM-SHA-256":  "mongodb://u:p@h/fresh?authMechanism=SCRAM-SHA-256&authSource=admin",
		"mongodb://u:p@h/?authSource=users":             "mongodb://u:p@h/fresh?authSource=users",
		"mongodb://u@h/?authMechanism=MONGODB-X509&w=1": "mongodb://u@h/fresh?authMechanism=MONGODB-X509&w=1",
	} {
		got, name, err := WithDatabase(text, "fresh")
		if err != nil || got != want || !strings.Contains(want, "/"+name) || name == "" {
			t.Errorf("%s gives %s, %q and %v, want %s", text, got, name, err, want)
		}
	}
	if _, _, err := WithDatabase("mongodb://u:se/cret@h", "fresh"); err == nil || strings.Contains(err.Error(), "cret") {
		t.Errorf("a malformed URL gives %v", err)
	}
}

package config_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestTenantStores(t *testing.T) {
	const mongo = "store: {url: 'mongodb://db/holdfast'}\n"
	crowd := "tenants:\n"
	for n := range 401 {
		crowd += fmt.Sprintf("  %d: {collection: c%[1]d}\n", n+1)
	}
	for overlay, want := range map[string]string{
		"tenants: {7: {collection: acme-2, keep: 7d, keep_failed: 1h}}":            "",
		"store: {keep: 30d}\ntenants: {7: {keep: 0}, 8: {keep: 900d}}":             "",
		mongo + "tenants: {7: {database: acme}}":                                   "",
		mongo + "tenants: {7: {database: admin}}":                                  "MongoDB's own",
		mongo + "tenants: {7: {database: a.b}}":                                    "no safe name",
		"tenants: {7: {database: acme}}":                                           "one file",
		"tenants: {7: {collection: inbox}}":                                        "uses the name",
		"tenants: {7: {collection: sqlite_master}}":                                "uses the name",
		"tenants: {7: {collection: system.users}}":                                 "no safe name",
		"tenants: {7: {collection: Messages}}":                                     "lower-case",
		`tenants: {7: {collection: "a\"; --"}}`:                                    "no safe name",
		`tenants: {7: {collection: "a\n"}}`:                                        "no safe name",
		"tenants: {7: {keep: 6d}}":                                                 "channel telemetry keeps its records for longer",
		"tenants: {7: {keep: 900d}}\nchannels: {telemetry: {retention: {age: 0}}}": "a replay would store deleted messages again",
		crowd: "at most 400",
	} {
		_, err := load(t, initial(), overlay)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.100q\n got %v\nwant %q", overlay, err, want)
		}
	}
}

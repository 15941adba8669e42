package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

// walkByTwo returns one field of a list's rows, with a bar between the pages. It calls meanwhile after the first page.
func (s site) walkByTwo(field string, meanwhile func(), args ...string) string {
	s.t.Helper()
	const mostPages = 5
	var pages, cursor []string
	for range mostPages {
		c := s.start(append(append(args, "--json", "--limit", "2"), cursor...)...).exits(exitSuccess)
		pages = append(pages, column(parseRows(s.t, c.stdout.String()), field))
		cursor = strings.Fields(regexp.MustCompile(`--cursor \S+`).FindString(c.stderr.String()))
		if len(cursor) == 0 {
			break
		}
		if len(pages) == 1 {
			meanwhile()
		}
	}
	return strings.Join(pages, " | ")
}

func TestCredentialsAndCertificatesPage(t *testing.T) {
	s := newSite(t).initialized()
	add := func(name string) {
		s.ok("credentials", "add", name, "--tenant", "1", "--kind", "scram-sha-256", "--generate")
	}
	for _, name := range []string{"c", "d", "b"} {
		add(name)
		s.ok("certs", "issue", name, "--tenant", "7")
	}
	want(t, "credentials", s.walkByTwo("userName", func() { add("a") }, "credentials", "list"), "d b | c")
	revoke := func() { s.start("certs", "revoke", "d", "--tenant", "7").exits(exitFailure, "not in force yet") }
	want(t, "certificates", s.walkByTwo("name", revoke, "certs", "list", "--tenant", "7"), "d b | c")
	want(t, "after the revocation", column(s.rows("certs", "list", "--tenant", "7"), "name"), "c b d")
}

func TestTenantsAndProcessorsPage(t *testing.T) {
	s := newSite(t).initialized()
	db := storetest.Open(t, "sqlite:"+s.path("holdfast.db"))
	report := func(name string) { db.Report(store.GroupReport{GroupID: store.GroupID{Name: name}}) }
	for _, name := range []string{"c", "d", "b"} {
		report(name)
	}
	want(t, "groups", s.walkByTwo("group", func() { report("a") }, "processors"), "b c | d")
	entries := s.write("tenants.yaml", "tenants: {'1': {keep: 720h}, '2': {keep: 720h}, '3': {keep: 720h}}")
	want(t, "tenants", s.walkByTwo("tenant", func() {}, "tenants", "list", "--config", entries), "2 3 | 1")
}

package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

var cursorPattern = regexp.MustCompile(`--cursor (\S+)`)

// paged runs a list's command until it names no next page, and returns a field of each page's rows.
func (s site) paged(field, call string) string {
	var pages []string
	for cursor := []string{"", ""}; cursor != nil && len(pages) < 10; {
		page := s.start(append(strings.Fields(call), "--json", "--cursor", cursor[1])...).exits(0)
		pages = append(pages, column(parseRows(s.t, page.stdout.String()), field))
		cursor = cursorPattern.FindStringSubmatch(page.stderr.String())
	}
	return strings.Join(pages, ", ")
}

func TestMessagesArePagedAndExported(t *testing.T) {
	// These are meant for other commands.
	s := newSite(t).initialized().withEnv("HOLDFAST_BY=ann", "HOLDFAST_DEVICE=other")
	var messages []store.Message
	for n := range 60 {
		created := time.Date(2026, 3, 1, 12, 59-n, 0, 0, time.UTC)
		messages = append(messages, storetest.Keyed(store.Message{
			Tenant: "1", Client: fmt.Sprint("pump-", n/4), ID: fmt.Sprint(n), Topic: "1/pump/telemetry", Payload: fmt.Appendf(nil, `{"n":%d,"note":"=1"}`, n),
			HasCreated: true, CreatedNanos: created.UnixNano(), ReceivedAt: created,
		}))
	}
	storetest.Open(t, "sqlite:"+s.path("holdfast.db")).Put(messages...)
	want(t, "the latest first", s.paged("id", "messages --device pump-0 --limit 2 --since 1h"), "2 3, 0 1")
	want(t, "by creation", s.paged("id", "messages --by created --until 2026-03-01T12:03 --order asc --limit 2"), "59 58, 57")

	first := s.start("messages", "--by", "created", "--order", "desc", "--limit", "1").exits(0, "CREATED", "2026-03-01T12:59:00.000Z")
	s.start("messages", "--cursor", cursorPattern.FindStringSubmatch(first.stderr.String())[1]).exits(exitUsage, "another filter")
	s.start("messages", "--topic", "1/pump").exits(0, "no messages", `"1/pump/#"`)

	sheet := s.ok("messages", "--csv")
	want(t, "lines", strings.Count(sheet, "\r\n"), 61)
	want(t, "the first row", strings.HasSuffix(strings.Split(sheet, "\r\n")[1], `,1,"pump-0",0,"1/pump/telemetry",0,"'=1",`), true)
	s.start("messages", "--csv", "--fields", "/typo").exits(exitUsage, "/typo")
	s.start("messages", "--csv", "--follow").exits(exitUsage, "leave out")
}

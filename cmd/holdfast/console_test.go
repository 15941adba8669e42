package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/cookiejar"
	"regexp"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

var consoleLink = regexp.MustCompile(`(http://\S+)/login\?token=(\S+)`)

// logsIn follows the link in text as a browser would, and reports whether the API then answers.
func logsIn(t *testing.T, text string) bool {
	t.Helper()
	link := consoleLink.FindStringSubmatch(text)
	if link == nil {
		t.Fatalf("no link in %q", text)
	}
	jar, _ := cookiejar.New(nil)
	browser, code := http.Client{Jar: jar, Transport: &http.Transport{DisableKeepAlives: true}}, 0
	var key string
	for _, url := range []string{link[0], link[1] + "/api/v1/status"} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		request.Header.Set("Holdfast-Key", key)
		response, err := browser.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		key = strings.TrimPrefix(response.Request.URL.Fragment, "key=")
		code, _ = response.StatusCode, response.Body.Close()
	}
	return code == http.StatusOK
}

func TestConsoleLinks(t *testing.T) {
	s := newSite(t).initialized()
	up := s.up().awaits("Try this")
	printed := up.stdout.String()
	want(t, "up's link", logsIn(t, printed), true)
	want(t, "up's link again", logsIn(t, printed), false)
	want(t, "the token in the log", strings.Contains(up.stop().stderr.String(), consoleLink.FindStringSubmatch(printed)[2]), false)

	alone := s.start("console", "--no-link").awaits("console link")
	want(t, "a used link after a restart", logsIn(t, printed), false)
	want(t, "a new link", logsIn(t, s.ok("console", "link")), true)
	want(t, "a link despite --no-link", alone.stop().says("token="), false)
}

func TestConsoleWithOnlyOtherMakersBrokers(t *testing.T) {
	s := newSite(t)
	external := fmt.Sprintf("version: 1\nbrokers: {m: {external: true, url: 'mqtts://%s'}}\nconsole: {address: '%s'}", s.freeAddress(), s.freeAddress())
	s.write("holdfast.yaml", external)
	want(t, "its link", logsIn(t, s.start("console", "--dir", ".").awaits("another link").stdout.String()), true)
	s.start("console", "link", "--dir", ".").exits(1, "certs issue admin")
}

func TestConsolePortInUse(t *testing.T) {
	s := newSite(t).initialized()
	address := fmt.Sprintf("127.0.0.1:%d", config.DefaultConsolePort+s.offset)
	taken, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = taken.Close() }()
	s.start("up").exits(1, address, "console.address", "--no-console")
	want(t, "a link despite --no-console", s.up("--no-console").stop().says("token="), false)
}

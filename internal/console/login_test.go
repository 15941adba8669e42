package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func (r reply) cookie() string {
	r.t.Helper()
	if len(r.cookies) != 1 {
		r.t.Fatalf("%s set the cookies %v", r.asked, r.cookies)
	}
	return r.cookies[0].Name + "=" + r.cookies[0].Value
}

func (r *rig) browser(cookie, key string) caller {
	return r.stranger().with("Cookie", cookie).with(keyHeader, key)
}

func TestNeitherHalfOfABrowsersSecretLogsIn(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	granted, other := r.stranger().post("login", object{"link": r.Link()}), r.stranger().post("login", object{"link": r.Link()})
	cookie, key := granted.cookie(), granted.field("key")
	r.browser(cookie, key).get("session").has("role", "admin").has("key", "<nil>")
	for _, half := range []caller{
		r.browser(cookie, ""), r.browser(cookie, other.field("key")), r.browser("", key),
		r.stranger().with("Authorization", "Bearer "+granted.cookies[0].Value), r.stranger().with("Authorization", "Bearer "+key),
	} {
		half.get("audit").is(401)
	}
}

func TestLinkLogsInOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	path := strings.TrimPrefix(must(NewLink(r.Dir, r.Config.Console)), "http://"+r.Config.Console.Address)
	r.stranger().send(http.MethodHead, path, "").is(303)
	first := r.stranger().send(http.MethodGet, path, "").is(303)
	target, key, _ := strings.Cut(first.header.Get("Location"), "#key=")
	browser := r.browser(first.cookie(), key)
	browser.get("session").has("role", "admin")
	_, port, _ := strings.Cut(r.Config.Console.Address, ":")
	if c := first.cookies[0]; !c.HttpOnly || c.SameSite != http.SameSiteStrictMode || c.Secure || c.Name != "holdfast"+port || target != "/" {
		t.Errorf("got %v", first.header)
	}
	if second := r.stranger().send(http.MethodGet, path, "").is(303); len(second.cookies) > 0 {
		t.Error("the link worked twice")
	}
	browser.post("logout", nil).is(200)
	browser.get("status").is(401)
	if logs := r.logs(); strings.Contains(logs, tokenOf(path)) || strings.Contains(logs, key) || strings.Contains(logs, first.cookies[0].Value) {
		t.Errorf("a secret is in the log:\n%s", logs)
	}
}

func TestRefusedLoginsLookAlikeAndTheLogSaysWhy(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	r.addUser("vera", "system", "viewer")
	r.addUser("meter", "1", "device")
	for cause, login := range map[string][2]string{
		"the password is wrong": {"vera", "hunter2"}, "no credential has": {"hunter2", ""}, "needs the role viewer": {"meter", "pw-meter"},
	} {
		refused := r.stranger().post("login", object{"userName": login[0], "password": login[1]}).is(401, errBadLogin.Error())
		if logs := r.logs(); len(refused.cookies) > 0 || !strings.Contains(logs, cause) || strings.Contains(logs, "hunter2") || strings.Contains(logs, "pw-") {
			t.Errorf("%s: cookies %v, log:\n%s", cause, refused.cookies, logs)
		}
	}
	r.stranger().basic("vera", "pw-vera").get("session").has("role", "viewer")
	r.stranger().basic("vera", "other").get("status").is(401)
	r.stranger().with("Authorization", `Bearer basic "vera" "pw-vera"`).get("status").is(401)

	for range addressBurst {
		_ = r.attempts.try(t.Context(), "127.0.0.1:1", "", func() error { return errBadLogin })
	}
	// On a slow machine, one more attempt may have come free meanwhile.
	testenv.Eventually(t, "guessing to be refused", func() bool { return r.stranger().basic("vera", "guess").get("status").code == 429 })
}

func TestSessionEndsWithItsCredential(t *testing.T) {
	t.Parallel()
	r := newRig(t, "", nil)
	logIn := func(name string) caller {
		r.addUser(name, "system", "admin")
		granted := r.stranger().post("login", object{"userName": name, "password": "pw-" + name}).is(200)
		return r.browser(granted.cookie(), granted.field("key"))
	}
	demoted, removed, kept := logIn("ann"), logIn("bob"), logIn("cy")
	r.admin.post("credentials/change", object{"userName": "ann", "role": "viewer"}).is(200)
	demoted.get("audit").is(401)

	elsewhere := r.Fleet.Access(access.New())
	elsewhere.Fetch(t.Context())
	removed.get("audit").is(200)
	if err := elsewhere.Send(t.Context(), must(elsewhere.Change(access.Credential{UserName: "bob", Removed: true}))).Err(); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the removed user to be logged out", func() bool { return removed.get("audit").code == 401 })

	r.brokers["a"].Stop()
	r.brokers["b"].Stop()
	kept.get("status").has("brokers.state", "down down")
	r.stranger().basic("cy", "pw-cy").get("status").is(503, "console link")
}

func TestOtherSitesAreRefused(t *testing.T) {
	t.Parallel()
	r := newRig(t, "console: {url: 'https://Console.example.com/'}", nil)
	for host, code := range map[string]int{
		"localhost:1": 200, "[::1]:8080": 200, "192.0.2.7": 200, "CONSOLE.example.com": 200,
		"rebound.example": 421, "localhost.example.com": 421, "127.0.0.1.example.com:8080": 421,
	} {
		r.admin.with("Host", host).get("audit").is(code)
	}
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "null"}} {
		r.admin.with(header[0], header[1]).post("failed/retry", nil).is(403, "another site")
		r.admin.with(header[0], header[1]).post("logout", nil).is(403)
	}
	r.admin.with("Sec-Fetch-Site", "same-site").get("audit").is(403)
	r.admin.with("Content-Type", "text/plain").post("failed/retry", nil).is(415)
	r.admin.with("Origin", "https://console.example.com").post("failed/retry", nil).is(200)

	page := r.stranger().with("Sec-Fetch-Site", "cross-site").send(http.MethodGet, "/drops", "").is(200, "<title>")
	if got := page.header.Get("Content-Security-Policy"); !strings.Contains(got, "default-src 'none'") || !strings.Contains(got, "frame-ancestors 'none'") {
		t.Errorf("the policy is %q", got)
	}
	script := r.stranger().send(http.MethodGet, "/assets/app.js", "").is(200)
	r.stranger().with("If-None-Match", script.header.Get("ETag")).send(http.MethodGet, "/assets/app.js", "").is(304)
	r.stranger().send(http.MethodGet, "/assets/%2e%2e%2flink.go", "").is(404)
}

func TestHTTPS(t *testing.T) {
	t.Parallel()
	r := newRig(t, "console: {cert: pki/system/broker-a.pem, key: pki/system/broker-a.key}", func(r *rig, _ *config.Config) {
		r.authority.Files(t, pki.Broker("a"), config.DefaultHosts()...)
	})
	link := r.Link()
	if granted := r.stranger().post("login", object{"link": link}).is(200); !strings.HasPrefix(link, "https://") || !granted.cookies[0].Secure {
		t.Errorf("the link %s gave %v", link, granted.cookies)
	}
}

//go:build long

package console

import (
	"crypto/sha256"
	"encoding/base64"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/holdfast-mqtt/holdfast/test/site"
)

// newProxiedFixture is on MongoDB. Its browser reaches the console over HTTPS and HTTP/2, through a proxy that sends its own Host.
func newProxiedFixture(t *testing.T) fixture {
	proxy := httptest.NewUnstartedServer(nil)
	origin := "https://" + proxy.Listener.Addr().String()
	s := site.New(t, `console: {url: "`+origin+`"}`)
	console := &url.URL{Scheme: "http", Host: s.Config().Console.Address}
	proxy.Config.Handler = &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(console) }, ErrorLog: log.New(io.Discard, "", 0)}
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	link := regexp.MustCompile(`/login\?token=\S+`).FindString(s.Up().Awaits("Try this").Output())
	key := sha256.Sum256(proxy.Certificate().RawSubjectPublicKeyInfo)
	trust := chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:]))
	return fixture{s, newBrowser(t, origin, trust), link}
}

//go:build long

package console

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/apispec"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// newProxiedFixture is on MongoDB. Its browser reaches the console over HTTPS and HTTP/2, through a proxy that sends its own Host.
func newProxiedFixture(t *testing.T) fixture {
	proxy := httptest.NewUnstartedServer(nil)
	origin := "https://" + proxy.Listener.Addr().String()
	s := site.New(t, `console: {url: "`+origin+`"}`)
	console := &url.URL{Scheme: "http", Host: s.Config().Console.Address}
	proxy.Config.Handler = &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(console) },
		ModifyResponse: holdAgainstTheDescription(t), //nolint:bodyclose // it does
		ErrorLog:       log.New(io.Discard, "", 0),
	}
	proxy.EnableHTTP2 = true
	proxy.StartTLS()
	t.Cleanup(proxy.Close)
	link := regexp.MustCompile(`/login\?token=\S+`).FindString(s.Up().Awaits("Try this").Output())
	key := sha256.Sum256(proxy.Certificate().RawSubjectPublicKeyInfo)
	trust := chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:]))
	return fixture{s, newBrowser(t, origin, trust), link}
}

// holdAgainstTheDescription checks the JSON answers of a whole site, which has parts that the console's own tests lack.
func holdAgainstTheDescription(t *testing.T) func(*http.Response) error {
	source, err := os.ReadFile("../../internal/console/openapi.yaml")
	storetest.Must(t, err)
	spec, err := apispec.Load(t.Context(), source)
	storetest.Must(t, err)
	return func(response *http.Response) error {
		if response.Header.Get("Content-Type") != "application/json" {
			return nil
		}
		answer, err := io.ReadAll(response.Body)
		if err := errors.Join(err, response.Body.Close()); err != nil {
			return err
		}
		response.Body = io.NopCloser(bytes.NewReader(answer))
		if err := spec.Check(apispec.Exchange{Request: response.Request, Status: response.StatusCode, Header: response.Header, Answer: answer}); err != nil {
			t.Errorf("%s departs from openapi.yaml: %v", response.Request.URL, err)
		}
		return nil
	}
}

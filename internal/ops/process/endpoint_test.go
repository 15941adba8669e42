package process

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

const secret = "hunter2"

func newEndpoint(t *testing.T, address, headersFile string) *Endpoint {
	e, err := NewEndpoint(address, headersFile)
	must(t, err)
	t.Cleanup(e.Close)
	return e
}

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// serveBatches accepts an empty batch, and leaves the others to handler.
func serveBatches(t *testing.T, handler http.HandlerFunc) *Endpoint {
	return newEndpoint(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); len(body) > 0 {
			handler(w, r)
		}
	}), "")
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "headers")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestWhatEachStatusMeans(t *testing.T) {
	for want, statuses := range map[outcome][]int{
		marked:  {200, 201, 202, 204},
		counted: {400, 413, 422, 500},
		outage:  {301, 302, 303, 307, 308, 401, 403, 404, 405, 408, 409, 415, 429, 501, 502, 503, 504, 599},
	} {
		for _, status := range statuses {
			var requests atomic.Int32
			e := serveBatches(t, func(w http.ResponseWriter, _ *http.Request) {
				requests.Add(1)
				w.Header().Set("Location", "/login")
				w.WriteHeader(status)
			})
			says := fmt.Sprint("answered ", status)
			if want == marked {
				says = ""
			}
			wantOutcome(t, e.Handle(t.Context(), onTopics("a")), want, says)
			if requests.Load() != 1 {
				t.Errorf("%d: the batch was posted %d times", status, requests.Load())
			}
		}
	}
}

func TestABatchIsOnlyInTheBody(t *testing.T) {
	requests := make(chan string, 3)
	url := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		requests <- fmt.Sprintln(r.Method, r.Host, r.URL, r.Header.Get("Content-Type"), r.Header.Get("X-Key"), user, password,
			strings.Count(string(body), "\n"), r.ContentLength == int64(len(body)), strings.Contains(fmt.Sprint(r.Header), "Injected"))
	})
	e := newEndpoint(t, strings.Replace(url, "//", "//me:pw@", 1)+"/in?a=b", writeFile(t, "x-key: k\nHost: billing\n"))
	wantOutcome(t, e.Handle(t.Context(), onTopics("a\r\nInjected: 1", "b")), marked, "")
	wantOutcome(t, e.Handle(t.Context(), onTopics("c")), marked, "")
	close(requests)
	for _, lines := range []int{0, 2, 1} {
		if got, want := <-requests, fmt.Sprintln("POST billing /in?a=b application/x-ndjson k me pw", lines, true, false); got != want {
			t.Errorf("got %swant %s", got, want)
		}
	}
}

func TestAnEndpointThatFailsOnEverythingIsAnOutage(t *testing.T) {
	var broken atomic.Bool
	e := newEndpoint(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if broken.Load() {
			http.Error(w, "no database", http.StatusInternalServerError)
		}
	}), "")
	wantOutcome(t, e.Handle(t.Context(), onTopics("a")), marked, "")
	broken.Store(true)
	wantOutcome(t, e.Handle(t.Context(), onTopics("a")), counted, "no database")
	for range 2 {
		wantOutcome(t, e.Handle(t.Context(), onTopics("a")), outage, "no database; that was for an empty batch")
	}
	broken.Store(false)
	wantOutcome(t, e.Handle(t.Context(), onTopics("a")), marked, "")
}

func TestAnUnbrokenSeriesOf500sBecomesAnOutage(t *testing.T) {
	var status atomic.Int32
	e := serveBatches(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) })
	answer := func(with int32, want outcome, says string) {
		t.Helper()
		status.Store(with)
		wantOutcome(t, e.Handle(t.Context(), onTopics("a")), want, says)
	}
	for range 2 {
		for range unexplainedBurst {
			answer(500, counted, "answered 500")
		}
		answer(500, outage, "look like an outage")
		answer(422, counted, "answered 422")
		answer(500, outage, "look like an outage")
		answer(200, marked, "")
	}
}

func TestUnexplainedFailuresGoOnCountingSlowly(t *testing.T) {
	var a allowance
	start, taken := time.Now(), 0
	for passed := time.Duration(0); passed <= time.Hour; passed += time.Second {
		if a.take(start.Add(passed)) {
			taken++
		}
	}
	if want := unexplainedBurst + int(time.Hour/unexplainedInterval); taken != want {
		t.Errorf("%d failures count in an hour, want %d", taken, want)
	}
}

func TestAnEndpointThatHangs(t *testing.T) {
	ctx, expire := newExpiring(t)
	hang := func(_ http.ResponseWriter, r *http.Request) {
		expire()
		<-r.Context().Done()
	}
	wantOutcome(t, serveBatches(t, hang).Handle(ctx, onTopics("a")), counted, "did not answer within --timeout")
	ctx, expire = newExpiring(t)
	wantOutcome(t, newEndpoint(t, serve(t, hang), "").Handle(ctx, onTopics("a")), outage, "")
}

func TestAnEndlessAnswerIsCutAndStaysText(t *testing.T) {
	e := serveBatches(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusUnprocessableEntity)
		for err := error(nil); err == nil; {
			_, err = io.WriteString(w, "bad\n\x1b[2J")
		}
	})
	err := e.Handle(t.Context(), onTopics("a"))
	wantOutcome(t, err, counted, `bad\n\x1b[2J`)
	if len(err.Error()) > 1000 {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
}

func TestABrokenConnectionIsAnOutageAndShowsNoSecret(t *testing.T) {
	cut := serveBatches(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	wantOutcome(t, cut.Handle(t.Context(), onTopics("a")), outage, "cannot post")

	address := fmt.Sprintf("http://%[1]s:%[1]s@127.0.0.1:%[2]d/%[1]s?key=%[1]s", secret, testenv.FreePort(t))
	err := newEndpoint(t, address, "").Handle(t.Context(), onTopics("a"))
	wantOutcome(t, err, outage, "cannot post to 127.0.0.1:")
	if strings.Contains(err.Error(), secret) {
		t.Error(err)
	}
}

func TestARefusedTokenIsReadAgain(t *testing.T) {
	file := writeFile(t, "Authorization: Bearer "+secret)
	e := newEndpoint(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if token := r.Header.Get("Authorization"); token != "Bearer new" {
			http.Error(w, token+" has expired", http.StatusUnauthorized)
		}
	}), file)
	err := e.Handle(t.Context(), onTopics("a"))
	wantOutcome(t, err, outage, "check the credentials")
	if strings.Contains(err.Error(), secret) {
		t.Error(err)
	}
	must(t, os.WriteFile(file, []byte("Authorization: Bearer new"), 0o600))
	wantOutcome(t, e.Handle(t.Context(), onTopics("a")), marked, "")
}

func TestHeadersAsEditorsSaveThem(t *testing.T) {
	const clean = "Authorization: Bearer a:b\nX-Site: north\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for _, text := range []string{clean, wide, "\ufeff# ours\r\n\r\n authorization : Bearer a:b \r\n\ufeffX-Site:north"} {
		got, err := readHeaders(writeFile(t, text))
		if err != nil || !reflect.DeepEqual(got, http.Header{"Authorization": {"Bearer a:b"}, "X-Site": {"north"}}) {
			t.Errorf("%q: %v, %v", text, got, err)
		}
	}
}

func TestWrongEndpointsNameTheCureAndNoSecret(t *testing.T) {
	const url = "http://127.0.0.1/"
	for _, c := range []struct{ address, file, says string }{
		{"127.0.0.1:80/" + secret, "", "needs a URL such as"},
		{"ftp://me:" + secret + "@127.0.0.1", "", "needs a URL such as"},
		{"http://me:%" + secret + "@127.0.0.1", "", "percent-encode"},
		{url, "Authorization: Bearer " + secret, "name a file"},
		{url, writeFile(t, "\n"+secret), `line 2: this is no header; write it as "Name: value"`},
		{url, writeFile(t, "Bearer "+secret+":x"), "line 1: this is no header"},
		{url, writeFile(t, "A: \x01"+secret), "control character"},
		{url, writeFile(t, "content-length: 1"), "remove the line"},
		{url, writeFile(t, "# nothing\n"), "has no header"},
	} {
		_, err := NewEndpoint(c.address, c.file)
		if err == nil || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), secret) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

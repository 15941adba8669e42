package process

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// maxResponseBytes bounds a response's headers, and what is read of its body.
const maxResponseBytes = 64 << 10

// Endpoint posts batches to a URL. Its methods are for one goroutine at a time.
type Endpoint struct {
	// url may hold a secret in any part but its host, so no error has more of it.
	url         *url.URL
	headersFile string
	headers     http.Header
	client      *http.Client
	// working is set while the last request has succeeded.
	working bool
	// unexplained is full again whenever the endpoint has taken messages.
	unexplained allowance
}

// fault says what a request's failure is put down to.
type fault int

const (
	notTheBatch fault = iota
	theBatch
	// perhapsTheBatch is a failure that a message can cause as well as an outage.
	perhapsTheBatch
)

// NewEndpoint checks the URL and the file of headers, which is optional. It sends nothing yet.
func NewEndpoint(address, headersFile string) (*Endpoint, error) {
	target, err := url.Parse(address)
	if err != nil || target.Scheme != "http" && target.Scheme != "https" || target.Hostname() == "" {
		return nil, errors.New("--post needs a URL such as https://billing.example/messages; percent-encode any of / ? # % in a password")
	}
	headers, err := readHeaders(headersFile)
	if err != nil {
		return nil, err
	}
	return &Endpoint{url: target, headersFile: headersFile, headers: headers, client: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxResponseHeaderBytes: maxResponseBytes},
		// A redirect turns a POST into a GET, and a login page's 200 would then mark the batch.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Start posts an empty batch. Every failure is worth waiting out: the endpoint may be starting too, and the
// file of headers can be mended meanwhile.
func (e *Endpoint) Start(ctx context.Context) error {
	if err := e.probe(ctx); err != nil {
		return notNow(err)
	}
	return nil
}

// Handle is the group's handler.
func (e *Endpoint) Handle(ctx context.Context, batch []store.Message) error {
	return sendLines(batch, func(lines []byte) error { return e.send(ctx, lines) })
}

// Close ends the connection.
func (e *Endpoint) Close() { e.client.CloseIdleConnections() }

func (e *Endpoint) send(ctx context.Context, lines []byte) error {
	if !e.working {
		if err := prepare(ctx, e.probe); err != nil {
			return err
		}
	}
	blamed, err := e.post(ctx, lines)
	e.working = err == nil
	switch {
	case err == nil:
		e.unexplained = allowance{}
	case blamed == notTheBatch:
		return notNow(err)
	case blamed == perhapsTheBatch && !e.unexplained.take(time.Now()):
		return notNow(fmt.Errorf("%w; so many failures in a row look like an outage, so check the endpoint, and have it answer 422 if a message is at fault", err))
	}
	return err
}

// probe tells an endpoint that fails on everything from one that fails on a message.
func (e *Endpoint) probe(ctx context.Context) error {
	// A token that has expired can be replaced without a restart.
	headers, err := readHeaders(e.headersFile)
	if err != nil {
		return err
	}
	e.headers = headers
	blamed, err := e.post(ctx, nil)
	e.working = err == nil
	if blamed != notTheBatch {
		return fmt.Errorf("%w; that was for an empty batch, which must get a 2xx before any message is sent", err)
	}
	return err
}

func (e *Endpoint) post(ctx context.Context, lines []byte) (fault, error) {
	var sent atomic.Bool
	trace := &httptrace.ClientTrace{WroteRequest: func(wrote httptrace.WroteRequestInfo) { sent.Store(wrote.Err == nil) }}
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), http.MethodPost, e.url.String(), bytes.NewReader(lines))
	if err != nil {
		return notTheBatch, e.unreachable(err)
	}
	request.Header = e.headers.Clone()
	request.Header.Set("Content-Type", cmp.Or(e.headers.Get("Content-Type"), "application/x-ndjson"))
	request.Host = cmp.Or(e.headers.Get("Host"), request.Host)
	response, err := e.client.Do(request)
	if err != nil && sent.Load() && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return perhapsTheBatch, fmt.Errorf("%s did not answer within --timeout", e.url.Host)
	}
	if err != nil {
		return notTheBatch, e.unreachable(err)
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes)) // the status decides
	return judge(e.url.Host, response.StatusCode, string(body))
}

func (e *Endpoint) unreachable(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	return withReason("cannot post to "+e.url.Host, err.Error())
}

// judge says what a status means. One that is not known to be about the batch is an outage.
func judge(host string, status int, body string) (fault, error) {
	what := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", host, status, http.StatusText(status)))
	switch status / 100 {
	case 2:
		return notTheBatch, nil
	case 3:
		return notTheBatch, errors.New(what + "; no redirect is followed, so give --post the final URL")
	}
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return theBatch, withReason(what, body)
	case http.StatusInternalServerError:
		return perhapsTheBatch, withReason(what, body)
	case http.StatusUnauthorized, http.StatusForbidden:
		// The body may repeat the credentials.
		return notTheBatch, errors.New(what + "; check the credentials in --headers or in the URL")
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return notTheBatch, errors.New(what + "; check the path in --post")
	default:
		return notTheBatch, withReason(what, body)
	}
}

package admin

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// maxProblemBytes bounds what is read of an answer that may come from some other server.
const maxProblemBytes = 4 << 10

// ErrNoRoute says that a server does not know the path, as a broker of an earlier release may not.
var ErrNoRoute = errors.New("404 Not Found")

// Client calls one broker's admin API.
type Client struct {
	baseURL string
	http    http.Client
}

// Refusal is the error of a request that the broker received and did not carry out.
type Refusal struct {
	// Code is the HTTP status: 404 where the broker has no such channel, consumer or session.
	Code  int
	Cause string
}

func (r *Refusal) Error() string { return r.Cause }

// NewClient returns a client for https://host:port. The certificate must be an administrator's, a viewer's or a broker's.
func NewClient(baseURL string, config *tls.Config) *Client {
	// Dispatch has several calls open at a time, and each one beyond these would cost a handshake.
	const idleConnections = 8
	transport := &http.Transport{TLSClientConfig: config, TLSHandshakeTimeout: 10 * time.Second, IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: idleConnections}
	return &Client{baseURL: strings.TrimSuffix(baseURL, "/"), http: http.Client{Transport: transport}}
}

// Close ends the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Status returns the broker's state.
func (c *Client) Status(ctx context.Context) (model.Status, error) {
	return call[model.Status](ctx, c, http.MethodGet, PathStatus, nil)
}

// Channels returns the channels, each with at most limit consumers. Zero is all.
func (c *Client) Channels(ctx context.Context, limit int) ([]model.ChannelStatus, error) {
	return call[[]model.ChannelStatus](ctx, c, http.MethodGet, PathChannels+"?limit="+strconv.Itoa(limit), nil)
}

// Sessions lists sessions, the latest first.
func (c *Client) Sessions(ctx context.Context, query model.SessionQuery) ([]model.Session, error) {
	values := url.Values{"tenant": {query.Tenant}, "client": {query.ClientID}, "name": {query.Name}, "limit": {strconv.Itoa(query.Limit)}}
	return call[[]model.Session](ctx, c, http.MethodGet, PathSessions+"?"+values.Encode(), nil)
}

// Disconnect ends the connections of the client ID that query names, and returns their sessions.
func (c *Client) Disconnect(ctx context.Context, query model.SessionQuery) ([]model.Session, error) {
	return post[[]model.Session](ctx, c, PathDisconnect, query)
}

// RemoveSessions ends every session of an owner, with its queues and without its wills.
func (c *Client) RemoveSessions(ctx context.Context, owner model.Owner) (model.Removed, error) {
	return post[model.Removed](ctx, c, PathRemove, owner)
}

// Seek moves a consumer.
func (c *Client) Seek(ctx context.Context, request model.SeekRequest) (model.SeekResult, error) {
	return post[model.SeekResult](ctx, c, PathSeek, request)
}

// Reload has the broker read its configuration and its certificates again.
func (c *Client) Reload(ctx context.Context) (model.Reloaded, error) {
	return call[model.Reloaded](ctx, c, http.MethodPost, PathReload, nil)
}

// HeaderUser names, URL-escaped, the person for whom the certificate's holder asks.
const HeaderUser = "Holdfast-User"

type userKey struct{}

// ForUser returns a context whose requests the brokers log under that person's name too.
func ForUser(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, userKey{}, name)
}

// UserOf returns the name that ForUser was given, if any.
func UserOf(ctx context.Context) string {
	name, _ := ctx.Value(userKey{}).(string)
	return name
}

func post[A, Q any](ctx context.Context, c *Client, path string, question Q) (result A, err error) {
	body, err := json.Marshal(question)
	if err != nil {
		return result, err
	}
	return call[A](ctx, c, http.MethodPost, path, body)
}

func call[A any](ctx context.Context, c *Client, method, path string, body []byte) (result A, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.baseURL+path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	request.Header.Set("Content-Type", "application/json")
	if user := UserOf(ctx); user != "" {
		request.Header.Set(HeaderUser, url.QueryEscape(user))
	}
	response, err := c.http.Do(request)
	if err != nil {
		return result, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		var problem Problem
		if json.NewDecoder(io.LimitReader(response.Body, maxProblemBytes)).Decode(&problem) != nil || problem.Error == "" {
			return result, unexplained(c.baseURL, response)
		}
		return result, &Refusal{response.StatusCode, problem.Error}
	}
	if err := decode(response, &result); err != nil {
		return result, fmt.Errorf("cannot read the answer of %s: %w", c.baseURL, err)
	}
	return result, nil
}

func unexplained(baseURL string, response *http.Response) error {
	status := errors.New(response.Status)
	if response.StatusCode == http.StatusNotFound {
		status = ErrNoRoute
	}
	return fmt.Errorf("%s answered %w; check that this is a broker's admin address", baseURL, status)
}

func decode[A any](response *http.Response, result *A) error {
	if response.Header.Get("Content-Type") != ContentTypeCBOR {
		return json.NewDecoder(response.Body).Decode(result)
	}
	decoding, err := cbor.DecOptions{MaxArrayElements: math.MaxInt32}.DecMode()
	if err != nil {
		return err
	}
	data, err := io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	return decoding.Unmarshal(data, result)
}

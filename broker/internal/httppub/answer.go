package httppub

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// These are values of Retry-After, in seconds. A rate frees room all the time, and other causes take longer.
const (
	retrySoon  = 1
	retryLater = 5
)

// Answer is the response to one request.
type Answer struct {
	status int
	// retryAfter is zero unless the same request may succeed later.
	retryAfter int
	body       answerBody
}

type answerBody struct {
	Routed *bool         `json:"routed,omitempty"`
	Note   string        `json:"note,omitempty"`
	Error  string        `json:"error,omitempty"`
	Reason ledger.Reason `json:"reason,omitempty"`
}

func refusal(status int, cause string) *Answer {
	return &Answer{status: status, body: answerBody{Error: cause}}
}

// LoginRefused never tells what was wrong with the credentials. If they could not be checked, it asks for a retry.
func LoginRefused(isUndecided bool) *Answer {
	if !isUndecided {
		return refusal(http.StatusUnauthorized, "the login is missing or refused; the broker's log says why")
	}
	a := refusal(http.StatusServiceUnavailable, "the login cannot be checked now; the broker's log says why")
	a.retryAfter = retryLater
	return a
}

// AnswerTo tells the outcome of a publish.
func AnswerTo(outcome *hub.Outcome) *Answer {
	switch {
	case outcome.Reason == wire.Success && outcome.IsRouted:
		return &Answer{status: http.StatusOK, body: answerBody{Routed: new(true)}}
	case outcome.Reason == wire.Success:
		const note = "a channel, a retained value or a subscriber has the message, but no route takes this topic to the store"
		return &Answer{status: http.StatusAccepted, body: answerBody{Routed: new(false), Note: note}}
	}
	a := &Answer{body: answerBody{Error: outcome.Detail, Reason: outcome.Dropped}}
	a.status, a.retryAfter = statusOf(outcome)
	if outcome.Reason == wire.NoMatchingSubscribers {
		a.body.Error = "no channel, route or subscriber takes this topic, so the message is dropped; check the topic"
	}
	return a
}

func statusOf(outcome *hub.Outcome) (status, retryAfter int) {
	switch outcome.Reason {
	case wire.MalformedPacket, wire.TopicInvalid:
		return http.StatusBadRequest, 0
	case wire.NotAuthorized:
		if outcome.Cause == wire.LoginEnded { // the next request signs in anew, and may succeed
			return http.StatusUnauthorized, retrySoon
		}
		return http.StatusForbidden, 0
	case wire.KeepAliveTimeout:
		return http.StatusRequestTimeout, retrySoon
	case wire.PacketTooLarge:
		return http.StatusRequestEntityTooLarge, 0
	case wire.PayloadFormatInvalid:
		return http.StatusUnsupportedMediaType, 0
	case wire.NoMatchingSubscribers:
		return http.StatusUnprocessableEntity, 0
	case wire.QuotaExceeded:
		return statusOfLimit(outcome)
	default:
		return http.StatusServiceUnavailable, retryLater
	}
}

func statusOfLimit(outcome *hub.Outcome) (status, retryAfter int) {
	switch {
	case outcome.Lasts:
		return http.StatusConflict, 0
	case outcome.IsFull:
		return http.StatusServiceUnavailable, retryLater
	case outcome.Dropped == ledger.RateLimits:
		return http.StatusTooManyRequests, retrySoon
	default:
		return http.StatusTooManyRequests, retryLater
	}
}

// Cause is empty for a success.
func (a *Answer) Cause() string { return a.body.Error }

// Write sends the answer, as that of the listener on.
func (a *Answer) Write(w http.ResponseWriter, on config.Listener) {
	body, _ := json.Marshal(a.body) // text and a boolean cannot fail
	body = append(body, '\n')
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	if a.retryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(a.retryAfter))
	}
	switch a.status {
	case http.StatusUnauthorized:
		challenge(header, on)
	case http.StatusMethodNotAllowed:
		header.Set("Allow", http.MethodPost)
	}
	w.WriteHeader(a.status)
	_, _ = w.Write(body) // a client that has left sends the message again
}

// challenge is for the clients that send their credentials only when asked.
func challenge(header http.Header, on config.Listener) {
	if on.Allows(config.AuthBasic) || on.Allows(config.AuthHTTP) {
		header.Add("WWW-Authenticate", `Basic realm="holdfast", charset="UTF-8"`)
	}
	if on.Allows(config.AuthJWT) || on.Allows(config.AuthHTTP) {
		header.Add("WWW-Authenticate", `Bearer realm="holdfast"`)
	}
}

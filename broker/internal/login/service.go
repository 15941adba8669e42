package login

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

const (
	defaultServiceTimeout = 3 * time.Second
	defaultConcurrency    = 64
	maxAnswerBytes        = 64 << 10
	requestVersion        = 1
)

// errBadRequest does not count as an outage. If it did, anyone could make the broker degraded by sending an odd password.
var errBadRequest = errors.New("it did not take the request")

// service asks an HTTP service about each login.
type service struct {
	settings config.AuthService
	client   *http.Client
	calls    *limiter
	outage   atomic.Pointer[outage] // nil after an answer
}

type outage struct {
	at    time.Time
	cause error
}

type serviceRequest struct {
	Version  int    `json:"version"`
	Listener string `json:"listener"`
	Address  string `json:"address"`
	ClientID string `json:"clientId"`
	UserName string `json:"userName"`
	// Text is the password, and Bytes has it instead if it is not UTF-8.
	Text        string  `json:"password"`
	Bytes       []byte  `json:"passwordBase64,omitempty"`
	Certificate *holder `json:"certificate,omitempty"`
}

type holder struct {
	Name   string `json:"name"`
	Tenant string `json:"tenant"`
	Role   string `json:"role"`
}

type serviceAnswer struct {
	Allow      bool      `json:"allow"`
	Name       word      `json:"name"`
	Tenant     word      `json:"tenant"`
	Role       word      `json:"role"`
	ClientType word      `json:"clientType"`
	ExpiresAt  time.Time `json:"expiresAt"`
}

// word is a JSON string, or a number as it was written. Any other value is empty.
type word string

func (w *word) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, (*string)(w)) != nil && json.Unmarshal(data, &number) == nil {
		*w = word(number)
	}
	return nil
}

func newService(settings config.AuthService) (*service, error) {
	settings.Timeout = cmp.Or(settings.Timeout, defaultServiceTimeout)
	settings.Concurrency = cmp.Or(settings.Concurrency, defaultConcurrency)
	client, err := newHTTPClient(settings.CA, settings.Concurrency)
	return &service{settings: settings, client: client, calls: newLimiter(settings.Concurrency)}, err
}

func (s *service) signIn(ctx context.Context, r Request, grant *Grant) (err error) {
	asked := serviceRequest{Version: requestVersion, Listener: r.ListenerName, Address: r.Address, ClientID: r.ClientID, UserName: r.UserName}
	if utf8.Valid(r.Password) {
		asked.Text = string(r.Password)
	} else {
		asked.Bytes = r.Password
	}
	if id := grant.holder; len(grant.chains) > 0 {
		asked.Certificate = &holder{Name: id.Name, Tenant: id.Tenant, Role: id.Role}
	}
	var answer serviceAnswer
	busy := s.calls.run(ctx, r.Address, func() {
		grant.issuedAt = time.Now()
		answer, err = s.ask(ctx, asked)
	})
	if busy != nil {
		return undecided{fmt.Errorf("auth.http was not asked about %s: %w", describeUser(r.UserName), busy)}
	}
	if err != nil {
		if ctx.Err() == nil && !errors.Is(err, errBadRequest) {
			s.outage.Store(&outage{time.Now(), err})
		}
		failure := fmt.Errorf("auth.http failed for %s: %w", describeUser(r.UserName), err)
		if errors.Is(err, errBadRequest) {
			return failure
		}
		return undecided{failure}
	}
	s.outage.Store(nil)
	if !answer.Allow {
		return fmt.Errorf("auth.http did not allow %s", describeUser(r.UserName))
	}
	grant.UserName, grant.expires = r.UserName, answer.ExpiresAt
	if _, isToken := issuerOf(r.UserName); isToken {
		grant.UserName = ""
	}
	subject := pki.Identity{Name: string(answer.Name), Tenant: string(answer.Tenant), Role: string(answer.Role)}
	grant.Identity, err = tenantIdentity(subject, cmp.Or(typeNamed(string(answer.ClientType)), s.settings.Type))
	if err != nil {
		return fmt.Errorf("the answer of auth.http for %s is not usable: %w", describeUser(r.UserName), err)
	}
	return nil
}

func (s *service) ask(ctx context.Context, asked serviceRequest) (answer serviceAnswer, _ error) {
	encoded, err := json.Marshal(asked) //nolint:gosec // the service is there to check the password
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.settings.URL, bytes.NewReader(encoded))
	if err != nil {
		return answer, errBadURL
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range s.settings.Headers {
		request.Header.Set(name, value)
	}
	// With this key, net/http tries again when the service has just closed an idle connection. A nil value is not sent.
	request.Header["Idempotency-Key"] = nil
	status, body, err := call(s.client, request, s.settings.Timeout, maxAnswerBytes)
	switch {
	case err != nil:
		return answer, err
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return answer, nil
	case status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity:
		return answer, fmt.Errorf("%w: status %d", errBadRequest, status)
	case status != http.StatusOK:
		return answer, fmt.Errorf("it answered with status %d, and only 200, 401 and 403 count", status)
	case json.Unmarshal(body, &answer) != nil:
		return serviceAnswer{}, errors.New("its answer is not a JSON object with allow as true or false, and any expiresAt in RFC 3339")
	default:
		return answer, nil
	}
}

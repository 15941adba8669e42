package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

const maxBodyBytes = 256 << 10

// refusal is an error with its HTTP status. Any other error is that of a source which did not answer.
type refusal struct {
	code  int
	cause string
}

func (r refusal) Error() string { return r.cause }

func refuse(code int, format string, args ...any) error {
	return refusal{code, fmt.Sprintf(format, args...)}
}

func badRequest(err error) error { return refusal{http.StatusBadRequest, err.Error()} }

// list is the answer of the routes that list something.
type list[T any] struct {
	Items []T `json:"items"`
	// More is set if the limit has left something out.
	More bool `json:"more"`
	// Next is the cursor of the following page, unless this is the last.
	Next string `json:"next,omitempty"`
	partial
}

// partial names the sources that an answer lacks.
type partial struct {
	Problems []string `json:"problems"`
}

func listOf[T any](items []T, missed error) list[T] {
	return list[T]{Items: append([]T{}, items...), partial: partialOf(missed)}
}

func partialOf(missed error) partial {
	p := partial{[]string{}}
	if joined, ok := missed.(interface{ Unwrap() []error }); ok {
		for _, err := range joined.Unwrap() {
			p.Problems = append(p.Problems, partialOf(err).Problems...)
		}
	} else if missed != nil {
		p.Problems = append(p.Problems, missed.Error())
	}
	return p
}

func respond[A any](w http.ResponseWriter, answer A, err error) {
	if err != nil {
		fail(w, err)
	} else {
		write(w, http.StatusOK, answer)
	}
}

func fail(w http.ResponseWriter, err error) {
	code := http.StatusServiceUnavailable
	if own, ok := errors.AsType[refusal](err); ok {
		code = own.code
	} else if brokers, ok := errors.AsType[*admin.Refusal](err); ok && brokers.Code != http.StatusForbidden {
		code = brokers.Code
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("%w; if that is up, narrow the filter by time", err)
	}
	if code == http.StatusUnauthorized {
		// "Basic" here would have browsers show a dialog of their own.
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	write(w, code, admin.Problem{Error: err.Error()})
}

func write[A any](w http.ResponseWriter, code int, body A) {
	// The work may have taken longer than the server's own limit. Errors here mean that the caller has gone.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(transferTimeout))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = table.WriteJSON(w, body)
}

func readBody[Q any](r *http.Request) (Q, error) {
	return readBodyUpTo[Q](r, maxBodyBytes, refuse(http.StatusBadRequest, "cannot read the request: it is too large"))
}

// readBodyUpTo insists on JSON's content type, which no other site's form can send.
func readBodyUpTo[Q any](r *http.Request, maxBytes int64, tooLarge error) (asked Q, _ error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return asked, refuse(http.StatusUnsupportedMediaType, `send a JSON object, with the header "Content-Type: application/json"`)
	}
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&asked)
	if errors.As(err, new(*http.MaxBytesError)) {
		return asked, tooLarge
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return asked, refuse(http.StatusBadRequest, "cannot read the request: %.200s", err)
	}
	return asked, nil
}

package envelope

import (
	"fmt"
	"strconv"
)

// Reason names the rule that a message broke, as the failed collection stores it.
type Reason string

// The rules that a message can break.
const (
	MissingID      Reason = "missing_id"
	BadID          Reason = "bad_id"
	MissingTenant  Reason = "missing_tenant"
	BadTenant      Reason = "bad_tenant"
	MissingCreated Reason = "missing_created"
	BadCreated     Reason = "bad_created"
	BadEncoding    Reason = "bad_encoding"
	BadPayload     Reason = "bad_payload"
	TooLarge       Reason = "too_large"
)

// Error is a broken rule. Every error of this package is one, and no retry can cure it.
type Error struct {
	Reason Reason
	// Detail gives the cause and the cure in one line of valid UTF-8, under 1 KiB.
	Detail string
}

func (e *Error) Error() string { return e.Detail }

func broken(reason Reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

// quoted is how many bytes of a sender's text an error shows.
const quoted = 64

// quote makes a sender's text short, and safe for a terminal and a database.
func quote(text string) string {
	if len(text) > quoted {
		return strconv.Quote(text[:quoted]) + "..."
	}
	return strconv.Quote(text)
}

func quoteBytes(text []byte) string { return quote(string(text[:min(len(text), quoted+1)])) }

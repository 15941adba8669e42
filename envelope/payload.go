package envelope

import (
	"errors"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

const (
	keyID      = "i"
	keyCreated = "c"

	payloadID = "the payload's i"
)

// payloadFields is what the outermost map says. A null counts as absent.
type payloadFields struct {
	// wantID is false when a property gives the ID: then the payload's i is the sender's business.
	wantID  bool
	id      field[ID]
	created field[int64]
}

// read takes fields only from a body that is well formed to its end.
func (f *payloadFields) read(body []byte, contentType string) (Format, *Error) {
	if len(body) > MaxSize {
		return "", tooLarge()
	}
	data, isJSON := raw.Sniff(body)
	if len(data) == 0 {
		return "", broken(BadPayload, "the payload is empty; send a CBOR map or a JSON object with the creation time in c")
	}
	if isJSON {
		return f.readJSON(data)
	}
	format, err := f.readCBOR(data)
	if declaresJSON(contentType) {
		err = broken(BadPayload, "the content type is %s, but the payload, %s, is not a JSON object; "+
			"send one, or send a CBOR map as application/cbor", quote(contentType), quoteBytes(data))
	}
	return format, err
}

func declaresJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.TrimSpace(mediaType)
	return strings.EqualFold(mediaType[strings.LastIndexAny(mediaType, "/+")+1:], "json")
}

func malformed(format string, err error, cure string) *Error {
	if errors.Is(err, raw.ErrTooDeep) {
		return broken(TooLarge, "the payload is nested more than %d levels deep; flatten it", raw.MaxDepth)
	}
	return broken(BadPayload, "the payload is not well-formed %s: %v; %s", format, err, cure)
}

func badID(what string) *Error {
	return broken(BadID, "%s is %s, which is neither a UUID nor a 64-bit integer; %s, or send the ID in the user property i", payloadID, what, idCure)
}

func badCreated(what string, cause error) *Error {
	return broken(BadCreated, "the payload's c is %s, which %v", what, cause)
}

func timesDiffer(first, second int64) *Error {
	return broken(BadCreated, "the payload has two creation times, %s and %s; send c once",
		time.Unix(0, first).UTC().Format(time.RFC3339Nano), time.Unix(0, second).UTC().Format(time.RFC3339Nano))
}

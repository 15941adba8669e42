package envelope

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdfast-mqtt/holdfast/internal/document/instant"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// maxTextID bounds an ID's stored spelling, in bytes.
const maxTextID = 1024

// anyID is an ID or, if that is zero, some other text.
type anyID struct {
	id   ID
	text string
}

// ruleFields is what a Reader finds at its pointers.
type ruleFields struct {
	reader   *Reader
	received time.Time
	id       field[anyID]
	created  field[int64]
}

func (f *ruleFields) collect(payload raw.Payload, sought pointers) {
	switch {
	case !sought.leadAnywhere():
	case payload.Kind == raw.JSONValue:
		sought.followJSON(payload.Data, f)
	case payload.Kind == raw.CBORValue:
		sought.followCBOR(payload.Data, f)
	}
}

func (f *ruleFields) idName() string {
	if f.reader.rule.ID == "" {
		return keyID
	}
	return quote(f.reader.rule.ID)
}

func (f *ruleFields) timeName() string {
	if f.reader.rule.Created == "" {
		return keyCreated
	}
	return quote(f.reader.rule.Created)
}

func (f *ruleFields) reportMissing(payload raw.Payload, sought pointers) {
	if sought.id != nil && !f.id.seen {
		f.id.err = broken(MissingID, "%s has no ID at %s; correct the read rule's id", describePayload(payload), f.idName())
	}
	if sought.created != nil && !f.created.seen {
		f.created.err = broken(MissingCreated, "%s has no time at %s; correct the read rule's created", describePayload(payload), f.timeName())
	}
}

func describePayload(payload raw.Payload) string {
	switch {
	case payload.Flaw != nil:
		return fmt.Sprintf("the payload is not well formed (%v), so it", payload.Flaw)
	case payload.Kind == raw.PlainText || payload.Kind == raw.Opaque:
		return "the payload is neither JSON nor CBOR, so it"
	}
	return "the payload"
}

func (f *ruleFields) addJSONID(item raw.JSON) {
	switch first := item.Peek(); {
	case f.reader.rule.ID == "":
		id, err := idFromJSON(item)
		f.addID(anyID{id: id}, err)
	case first == '"':
		f.addID(f.idOfText(item.Text()))
	case (first == '-' || '0' <= first && first <= '9') && raw.IsJSONInteger(item):
		f.addID(f.idOfInteger(string(item)))
	default:
		f.addID(anyID{}, f.wrongID(quoteBytes(item)))
	}
}

func (f *ruleFields) addCBORID(item raw.CBOR) {
	content, integer := item, item
	h := content.Head()
	if h.IsTag(raw.TagUUID) {
		h = content.Head()
	}
	switch decimal, isInteger := integer.Integer(); {
	case f.reader.rule.ID == "":
		id, err := idFromCBOR(item)
		f.addID(anyID{id: id}, err)
	case isInteger:
		f.addID(f.idOfInteger(decimal))
	case h.Major == raw.Text:
		f.addID(f.idOfText(content.Content(h)))
	case h.Major == raw.Bytes:
		f.addID(f.idOfBytes(content.Content(h)))
	default:
		f.addID(anyID{}, f.wrongID(describeCBOR(item)))
	}
}

func (f *ruleFields) addID(id anyID, err *Error) {
	f.id.add(id, err, func(first, second anyID) *Error {
		return broken(BadID, "the payload has two IDs at %s, %s and %s; point the read rule's id at a field that it has once",
			f.idName(), quote(cmp.Or(first.text, first.id.String())), quote(cmp.Or(second.text, second.id.String())))
	})
}

// idOfText leaves text as it is, since 007 and 7 may name two messages. Only a UUID has several spellings.
func (f *ruleFields) idOfText(content []byte) (anyID, *Error) {
	text := string(content)
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return f.idOfSpelling("0x" + hex.EncodeToString(content))
	}
	if id := parseUUID(strings.TrimSpace(text)); id.IsUUID() {
		return f.idOfUUID(id)
	}
	return f.idOfSpelling(text)
}

func (f *ruleFields) idOfInteger(decimal string) (anyID, *Error) {
	if id := parseInteger(decimal); !id.IsZero() {
		return anyID{id: id}, nil
	}
	return f.idOfSpelling(decimal)
}

func (f *ruleFields) idOfBytes(content []byte) (anyID, *Error) {
	switch len(content) {
	case 0:
		return f.idOfSpelling("")
	case 16:
		return f.idOfUUID(FromUUID([16]byte(content)))
	}
	return f.idOfSpelling("0x" + hex.EncodeToString(content))
}

func (f *ruleFields) idOfUUID(id ID) (anyID, *Error) {
	if id == FromUUID([16]byte{}) {
		return anyID{}, f.wrongID("the nil UUID")
	}
	return anyID{id: id}, nil
}

// idOfSpelling makes the text 7 the integer 7, because both are stored alike.
func (f *ruleFields) idOfSpelling(text string) (anyID, *Error) {
	if text == "" || len(text) > maxTextID {
		return anyID{}, f.wrongID(fmt.Sprintf("%d bytes long", len(text)))
	}
	if text[0] == '-' || '0' <= text[0] && text[0] <= '9' {
		if id := parseInteger(text); id.String() == text {
			return anyID{id: id}, nil
		}
	}
	return anyID{text: text}, nil
}

func (f *ruleFields) wrongID(what string) *Error {
	return broken(BadID, "the payload's %s is %s, which is no ID; point the read rule's id at an integer, or at text or bytes of 1 to %d bytes, or write id: content",
		f.idName(), what, maxTextID)
}

func (f *ruleFields) addJSONTime(item raw.JSON) {
	text := []byte(item)
	if item.Peek() == '"' {
		text = item.Text()
	}
	nanos, err := f.reader.format.Text(string(text), f.received)
	f.addTime(nanos, err, func() string { return quoteBytes(text) })
}

func (f *ruleFields) addCBORTime(item raw.CBOR) {
	nanos, err := f.reader.format.CBOR(item, f.received)
	f.addTime(nanos, err, func() string { return describeCBOR(item) })
}

func (f *ruleFields) addTime(nanos int64, cause error, describe func() string) {
	var err *Error
	if cause != nil && f.created.err == nil && (!errors.Is(cause, instant.ErrTooEarly) || !f.reader.allowsUnsetClock()) {
		err = broken(BadCreated, "the payload's %s is %s, which %v; a read rule's unit and layout take other forms", f.timeName(), describe(), cause)
	}
	f.created.add(nanos, err, func(_, _ int64) *Error {
		return broken(BadCreated, "the payload has two times at %s; point the read rule's created at a field that it has once", f.timeName())
	})
}

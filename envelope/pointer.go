package envelope

import (
	"errors"
	"strconv"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
)

// pointer is the steps of a JSON Pointer (RFC 6901) that are still to go. It is nil where it leads nowhere,
// and empty at its target.
type pointer []string

var unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")

func parsePointer(text string) (pointer, error) {
	rest, ok := strings.CutPrefix(text, "/")
	if !ok {
		return nil, errors.New("a JSON Pointer starts with / and has one before each key, as /params/ts has")
	}
	steps := strings.Split(rest, "/")
	for i, step := range steps {
		if strings.Count(step, "~") != strings.Count(step, "~0")+strings.Count(step, "~1") {
			return nil, errors.New("a JSON Pointer writes a key's ~ as ~0, and its / as ~1")
		}
		steps[i] = unescapeStep.Replace(step)
	}
	switch {
	case len(steps) > raw.MaxDepth:
		return nil, errors.New("no payload has over 64 levels")
	case strings.TrimSpace(text) != text:
		return nil, errors.New("it ends in white space, which is seldom a part of a key; remove that")
	case steps[len(steps)-1] == "":
		return nil, errors.New("it ends in /, and so names an empty key; end it with the field's name, as in /params/ts")
	}
	return steps, nil
}

func (p pointer) hasArrived() bool { return p != nil && len(p) == 0 }

// step returns the rest of the way if it goes through the key.
func (p pointer) step(key []byte) pointer {
	if len(p) == 0 || p[0] != string(key) {
		return nil
	}
	return p[1:]
}

// pointers are followed together, so that one pass over a payload serves both.
type pointers struct{ id, created pointer }

func (p pointers) step(key []byte) pointers { return pointers{p.id.step(key), p.created.step(key)} }

func (p pointers) leadAnywhere() bool { return p.id != nil || p.created != nil }

func (p pointers) leadFurther() bool { return len(p.id) > 0 || len(p.created) > 0 }

// followJSON hands each value at a target to found. A null counts as absent.
func (p pointers) followJSON(item raw.JSON, found *ruleFields) {
	first := item.Peek()
	if first == 'n' {
		return
	}
	if p.id.hasArrived() {
		found.addJSONID(item)
	}
	if p.created.hasArrived() {
		found.addJSONTime(item)
	}
	if !p.leadFurther() || first != '{' && first != '[' {
		return
	}
	var digits [20]byte
	item.Enter()
	for index := int64(0); item.More(); index++ {
		var key []byte
		if first == '{' {
			key = item.Text()
		} else {
			key = strconv.AppendInt(digits[:0], index, 10)
		}
		if value, next := item.Item(), p.step(key); next.leadAnywhere() {
			next.followJSON(value, found)
		}
	}
}

// followCBOR is followJSON for CBOR. It looks through tags, and spells an integer key in decimal, as a body does.
func (p pointers) followCBOR(item raw.CBOR, found *ruleFields) {
	if item.Peek().IsNull() {
		return
	}
	if p.id.hasArrived() {
		found.addCBORID(item)
	}
	if p.created.hasArrived() {
		found.addCBORTime(item)
	}
	entries := item.Head()
	for entries.Major == raw.Tag {
		entries = item.Head()
	}
	if !p.leadFurther() || entries.Major != raw.Map && entries.Major != raw.Array {
		return
	}
	var digits [20]byte
	for index := int64(0); item.More(&entries); index++ {
		var key []byte
		named := true
		if entries.Major == raw.Map {
			key, named = cborKey(item.Item())
		} else {
			key = strconv.AppendInt(digits[:0], index, 10)
		}
		if value, next := item.Item(), p.step(key); named && next.leadAnywhere() {
			next.followCBOR(value, found)
		}
	}
}

func cborKey(item raw.CBOR) (key []byte, named bool) {
	content := item
	switch h := content.Head(); h.Major {
	case raw.Text:
		return content.Content(h), true
	case raw.Unsigned, raw.Negative:
		decimal, _ := item.Integer()
		return []byte(decimal), true
	default:
		return nil, false
	}
}

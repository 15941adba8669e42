package paging

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A cursor is a version, the filter's digest, the walk's start, the point's rank and key, and a checksum.
// It needs no secret, since it grants nothing: it only names a point in a list that the caller may read whole.
// So it works on any console, and after a restart.
const (
	// cursorVersion also keeps a cursor from starting with a dash, which a command would take for a flag.
	cursorVersion = 1
	digestBytes   = 6
	headBytes     = 1 + digestBytes + 8 + 8
)

var (
	errForged      = errors.New(`it is not the "next" of a page, or not all of it; leave it out for the first page`)
	errOtherFilter = errors.New("it belongs to another filter, order or list; keep those of the first page, or leave it out to start again")
)

// Walk is one reading of a list, from its first page to its last.
type Walk struct {
	// Began is when the first page was asked for. A time such as "2h ago" counts from it on every page.
	Began time.Time
	// After is nil on the first page.
	After  *Point
	filter []byte
}

// Resume starts a walk, or goes on with that of a cursor. The filter is all that selects or orders the rows.
func Resume(list string, filter url.Values, cursor string, now time.Time) (Walk, error) {
	walk := Walk{Began: now, filter: digestOf([]byte(list + "?" + canonical(filter)))}
	if cursor == "" {
		return walk, nil
	}
	data, err := base64.RawURLEncoding.Strict().DecodeString(strings.TrimSpace(cursor))
	if err != nil || len(data) < headBytes+digestBytes {
		return walk, errForged
	}
	data, checksum := data[:len(data)-digestBytes], data[len(data)-digestBytes:]
	if data[0] != cursorVersion || !bytes.Equal(checksum, digestOf(data)) {
		return walk, errForged
	}
	if !bytes.Equal(data[1:1+digestBytes], walk.filter) {
		return walk, errOtherFilter
	}
	numbers := data[1+digestBytes:]
	walk.Began = time.Unix(0, int64(binary.BigEndian.Uint64(numbers)))
	walk.After = &Point{Rank: int64(binary.BigEndian.Uint64(numbers[8:])), Key: string(data[headBytes:])}
	return walk, nil
}

// Next returns the cursor of the page behind end, or nothing if end is nil.
func (w Walk) Next(end *Point) string {
	if end == nil {
		return ""
	}
	data := append([]byte{cursorVersion}, w.filter...)
	data = binary.BigEndian.AppendUint64(data, uint64(w.Began.UnixNano()))
	data = binary.BigEndian.AppendUint64(data, uint64(end.Rank))
	data = append(data, end.Key...)
	return base64.RawURLEncoding.EncodeToString(append(data, digestOf(data)...))
}

// canonical spells a filter alike whatever the order of its parts, and without those that are empty.
func canonical(filter url.Values) string {
	set := url.Values{}
	for name, values := range filter {
		set[name] = slices.DeleteFunc(slices.Sorted(slices.Values(values)), func(value string) bool { return value == "" })
	}
	return set.Encode()
}

func digestOf(data []byte) []byte {
	sum := sha256.Sum256(data)
	return sum[:digestBytes]
}

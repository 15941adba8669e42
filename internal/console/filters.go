package console

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

// filters reads a request's parameters, and keeps the first fault for check.
type filters struct {
	// unread loses each parameter as it is read.
	unread url.Values
	fault  error
	// lack is a fault that a misspelt parameter may be the cause of, and so comes after it.
	lack error
	// walk is that of the parameter cursor, or a new one.
	walk paging.Walk
	// who asks, and key is their browser's.
	who user
	key string
}

func filtersOf(r *http.Request) *filters {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		err = fmt.Errorf("cannot read the filters: %.100s; percent-encode their values", err.Error())
	}
	f := &filters{unread: values, fault: err}
	selecting := maps.Clone(values)
	delete(selecting, "cursor")
	delete(selecting, "limit")
	f.walk, err = paging.Resume(r.URL.Path, selecting, strings.Join(values["cursor"], ","), time.Now())
	f.blame("cursor", err)
	return f
}

// now is what a time such as "2h" counts back from. It stays the same on all pages of a list.
func (f *filters) now() time.Time { return f.walk.Began }

// take returns the zero T for a parameter that is absent or empty.
func take[T any](f *filters, name string, parse func(string) (T, error)) (value T) {
	texts := f.unread[name]
	delete(f.unread, name)
	var err error
	if len(texts) > 1 {
		err = errors.New("give it only once")
	} else if len(texts) == 1 && texts[0] != "" {
		value, err = parse(texts[0])
	}
	f.blame(name, err)
	return value
}

func (f *filters) blame(name string, err error) {
	if err != nil && f.fault == nil {
		f.fault = fmt.Errorf("the filter %.40s: %w", name, err)
	}
}

// require notes the fault of a parameter that must be there.
func (f *filters) require(name string, err error) {
	if err != nil && f.lack == nil {
		f.lack = fmt.Errorf("the filter %s: %w", name, err)
	}
}

// check also refuses a parameter that nothing has read, since a misspelt filter would select everything.
func (f *filters) check() error {
	for _, name := range slices.Sorted(maps.Keys(f.unread)) {
		f.blame(name, errors.New("there is no such filter"))
	}
	if err := cmp.Or(f.fault, f.lack); err != nil {
		return badRequest(err)
	}
	return nil
}

func (f *filters) text(name string) string {
	return take(f, name, func(text string) (string, error) { return text, nil })
}

// plainText is text that goes into a query of the database, which may refuse any other.
func (f *filters) plainText(name string) string {
	const longest = 1024
	return take(f, name, func(text string) (string, error) {
		if len(text) > longest || !isPlain(text) {
			return "", fmt.Errorf("give UTF-8 without NUL, of %d bytes at most", longest)
		}
		return text, nil
	})
}

func isPlain(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

func (f *filters) limit() int {
	if limit := take(f, "limit", between(1, maxLimit)); limit > 0 {
		return limit
	}
	return defaultLimit
}

func (f *filters) offset() int { return take(f, "offset", between(0, math.MaxInt32)) }

func (f *filters) period() (since, until time.Time) {
	parse := func(text string) (time.Time, error) { return listing.ParseTime(text, f.now()) }
	since, until = take(f, "since", parse), take(f, "until", parse)
	if !until.IsZero() && !since.Before(until) {
		f.blame("since", errors.New("it is not before until, so nothing can match; a duration counts back from now"))
	}
	return since, until
}

func between(least, most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("%.40q is not a whole number from %d to %d", text, least, most)
		}
		return n, nil
	}
}

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		if !slices.Contains(choices, T(text)) {
			return "", fmt.Errorf("%.40q is not one of %v", text, choices)
		}
		return T(text), nil
	}
}

func parseTenant(text string) (string, error) {
	id, err := envelope.ParseTenant(strings.TrimSpace(text))
	return id.String(), err
}

// parseOwner accepts the tenant of Holdfast's own clients too.
func parseOwner(text string) (string, error) {
	if text == config.SystemTenant {
		return text, nil
	}
	return parseTenant(text)
}

package listing

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

var (
	timeOfDay = regexp.MustCompile(`^\d\d?:`)
	dateGap   = regexp.MustCompile(`^(\d{4}-\d\d-\d\d) (\d)`)
)

// ParseTime reads a time as a user types it, or as the console or a command prints it: a time, a date, a time
// of today, "now", or a duration before now. Without a zone it is UTC, and so is "today".
func ParseTime(text string, now time.Time) (time.Time, error) {
	text = strings.Join(strings.Fields(text), " ")
	if strings.EqualFold(text, "now") {
		return now.UTC(), nil
	}
	if ago, err := config.ParseDuration(strings.TrimPrefix(strings.TrimSuffix(text, " ago"), "-")); err == nil {
		return now.Add(-ago).UTC(), nil
	}
	iso := strings.TrimSpace(strings.TrimSuffix(strings.ToUpper(text), "UTC"))
	if timeOfDay.MatchString(iso) {
		iso = now.UTC().Format(time.DateOnly) + "T" + iso
	}
	iso = dateGap.ReplaceAllString(iso, "${1}T${2}")
	// The last layout is that of a backup's name.
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly, "20060102T150405"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700"} {
			if at, err := time.Parse(layout+zone, iso); err == nil {
				return at.UTC(), nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.60q is not a time; write one in UTC as 2026-03-01 12:00, 2026-03-01 or 18:40, a duration ago as 15m or 7d, or now", text)
}

// ParseExpiry reads a time to come, where a duration counts forward. It returns the zero time for "never".
func ParseExpiry(text string, now time.Time) (time.Time, error) {
	if strings.EqualFold(strings.TrimSpace(text), "never") {
		return time.Time{}, nil
	}
	at, err := ParseTime(text, now)
	if life, notDuration := config.ParseDuration(text); notDuration == nil {
		at = now.Add(life).UTC()
	}
	if err != nil || !at.After(now) {
		return time.Time{}, errors.New("the expiry is not a time to come; write one in UTC as 2031-03-01 12:00 or 2031-03-01, a duration from now as 90d, or never")
	}
	return at, nil
}

// rankOf saturates where UnixNano is undefined, as for the zero time.
func rankOf(at time.Time) int64 { return int64(at.Sub(time.Unix(0, 0))) }

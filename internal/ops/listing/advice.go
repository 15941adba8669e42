package listing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// SlowSearch is from when a search gets SpeedAdvice.
const SlowSearch = time.Second

// SpeedAdvice says what would make a search of the messages quick.
func SpeedAdvice(query store.Query, indexed []config.MessageTime) string {
	by := cmp.Or(query.By, config.TimeStored)
	switch {
	case query.Device == "":
		return "name a device, or narrow the search by the time of storing"
	case slices.Contains(indexed, by):
		return "the index of store.device_indexes may not be there yet; heartbeat builds it once it is restarted, and logs when it is done"
	}
	var times []string
	for _, one := range append(slices.Clone(indexed), by) {
		times = append(times, string(one))
	}
	return fmt.Sprintf(`an index would make it quick, and slows each write: set "device_indexes: [%s]" under store in holdfast.yaml, and restart heartbeat; on SQLite, storing waits while the index is built`, strings.Join(times, ", "))
}

// Hints name the likely slips in a query that has found nothing.
func Hints(query store.Query) (hints []string) {
	topic := strings.TrimSpace(query.Topic)
	switch {
	case topic != query.Topic:
		hints = append(hints, fmt.Sprintf("the topic %.200q starts or ends with white space, which counts", query.Topic))
	case topic == "" || strings.HasSuffix(topic, "#"):
	case !strings.Contains(topic, "/"):
		hints = append(hints, fmt.Sprintf("a topic is matched whole; if %.200q is a device's name, give it as the device, or give the topic %.200q", topic, "+/"+topic+"/#"))
	default:
		hints = append(hints, fmt.Sprintf("a topic is matched whole; for all below it too, give %.200q", strings.TrimSuffix(topic, "/")+"/#"))
	}
	if query.Device != "" {
		hints = append(hints, fmt.Sprintf("the device %.200q must be the publisher's whole name, in the same case", query.Device))
	}
	return hints
}

// MessageHints is Hints for the messages, which have three times.
func MessageHints(query store.Query) []string {
	hints := Hints(query)
	if hasSpan := !query.Since.IsZero() || !query.Until.IsZero(); hasSpan && cmp.Or(query.By, config.TimeStored) == config.TimeStored {
		hints = append(hints, `the times go by storing, which can be long after a late reading was made; to go by its own time, search by "created"`)
	}
	return hints
}

package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/document/raw"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// adviceStart and adviceEnd enclose the rule that the Detail of an entry proposes.
const (
	adviceStart = `; if the device cannot be changed, put this first in its route's "read": `
	adviceEnd   = ` (see docs/read-rules.md), and run "holdfast failed retry"`
)

// ProposedRule returns the read rule in the Detail of an entry of failed, as YAML, if there is one.
func ProposedRule(detail string) string {
	start := strings.LastIndex(detail, adviceStart)
	if start < 0 {
		return ""
	}
	rule, _, _ := strings.Cut(detail[start+len(adviceStart):], adviceEnd)
	return rule
}

// advice continues the Detail of a message that a read rule could store.
func advice(arrival *store.Arrival, route *config.Route, read *parsed) string {
	switch read.broken.Reason {
	case envelope.MissingID, envelope.MissingCreated:
	case envelope.BadPayload:
		// A message that is meant for Holdfast, and is cut short or in base64, needs its sender mended.
		if payload := classify(read.Body); !read.ID.IsZero() || payload.Kind == raw.Opaque || payload.Flaw != nil {
			return ""
		}
	default:
		return ""
	}
	fields := surveyOf(classify(read.Body), arrival.ReceivedAt)
	match := fmt.Sprintf("match: %q", matchFor(arrival, route))
	id, created, note := "id: "+cmp.Or(fields.id, envelope.IDNone), "created: "+cmp.Or(fields.time, envelope.CreatedReceived), ""
	switch {
	case read.reading.Rule.ID == "" && !read.ID.IsZero() && (fields.time != "" || read.ID.IsUUID()):
		id = "" // its i serves
	case fields.time != "" && fields.id == "":
		id = "id: " + envelope.IDContent
	// A counter restarts, so without a time it would merge equal readings.
	case fields.time == "" && fields.idIsCounter:
		id = "id: " + envelope.IDNone
	}
	if fields.timeIsLocal {
		note = "; the time has no offset, so add zone unless the device keeps UTC"
	}
	keys := slices.DeleteFunc([]string{match, id, created, "decode: true"}, func(key string) bool { return key == "" })
	return adviceStart + "{" + strings.Join(keys, ", ") + "}" + adviceEnd + note
}

// maxSurveyed keeps a flood of large failures cheap.
const maxSurveyed = 64 << 10

func classify(body []byte) raw.Payload {
	if len(body) > maxSurveyed {
		return raw.Payload{}
	}
	return raw.Classify(body)
}

// plainName is what a proposal may repeat of a sender's text. It needs no quoting in YAML or a shell.
var plainName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.:-]{0,39}$`)

// matchFor widens a topic to those of the devices that are like its sender.
func matchFor(arrival *store.Arrival, route *config.Route) string {
	const mostLevels = 8
	levels, wanted := strings.SplitN(arrival.Topic, "/", mostLevels+1), strings.Split(route.Filter, "/")
	for i, level := range levels {
		switch {
		case i == mostLevels:
			levels[i] = "#"
		case i < len(wanted) && wanted[i] == "+", level == arrival.Client, !plainName.MatchString(level):
			levels[i] = "+"
		}
	}
	if match := strings.Join(levels, "/"); filter.Match(match, arrival.Topic) {
		return match
	}
	return route.Filter
}

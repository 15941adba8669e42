package rules

import (
	"cmp"
	"fmt"
	"regexp"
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
	rule := []string{fmt.Sprintf("match: %q", matchFor(arrival.Topic, route))}
	id, notes := proposeID(&fields, read), "; write + in match for other devices like it"
	if id != "" {
		rule = append(rule, "id: "+id)
	}
	rule = append(rule, "created: "+cmp.Or(fields.time, envelope.CreatedReceived), "decode: true")
	if id == envelope.IDNone {
		notes += "; under id: none, a resend is stored again"
	}
	if fields.timeIsLocal {
		notes += "; the time has no offset, so add zone unless the device keeps UTC"
	}
	return adviceStart + "{" + strings.Join(rule, ", ") + "}" + adviceEnd + notes
}

// proposeID returns nothing if the message's i serves. Only a UUID tells equal readings apart by itself. Any other
// ID needs the time of the reading, or the proposal could merge two.
func proposeID(fields *survey, read *parsed) string {
	hasOwn := read.reading.Rule.ID == "" && !read.ID.IsZero()
	switch {
	case hasOwn && (fields.timeIsNamed || read.ID.IsUUID()):
		return ""
	case fields.timeIsNamed:
		return cmp.Or(fields.id, envelope.IDContent)
	case fields.idIsUUID:
		return fields.id
	}
	return envelope.IDNone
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

// matchFor stays as near to the topic as plain names allow. A wider rule could take over devices that work.
func matchFor(topic string, route *config.Route) string {
	const mostLevels = 8
	levels := strings.SplitN(topic, "/", mostLevels+1)
	for i, level := range levels {
		switch {
		case i == mostLevels:
			levels[i] = "#"
		case !plainName.MatchString(level):
			levels[i] = "+"
		}
	}
	if match := strings.Join(levels, "/"); filter.Match(match, topic) {
		return match
	}
	return route.Filter
}

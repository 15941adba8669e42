// Package tryout shows what the routes would make of one message, without a broker or a store.
package tryout

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/document"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Message is what to try.
type Message struct {
	Topic      string
	Properties []store.Property
	Payload    []byte
	Received   time.Time
}

// Result is what would be stored, or why nothing would.
type Result struct {
	Route string `json:"route"`
	// Rule is nil if none matches.
	Rule         *config.ReadRule `json:"rule,omitempty"`
	ID           string           `json:"id,omitempty"`
	CreatedAt    time.Time        `json:"createdAt,omitzero"`
	CreatedNanos int64            `json:"createdNanos,omitempty,string"`
	// StoredOnce says whether a resend would count as a duplicate.
	StoredOnce bool `json:"storedOnce"`
	// Body is stored only with Decode.
	Decode      bool            `json:"decode"`
	Body        json.RawMessage `json:"body,omitempty"`
	BodyOmitted string          `json:"bodyOmitted,omitempty"`
	// Reason and Detail say which rule it breaks. Failed is false all the same on a lenient route.
	Failed bool         `json:"failed"`
	Reason store.Reason `json:"reason,omitempty"`
	Detail string       `json:"detail,omitempty"`

	datedByArrival bool
}

// Try reads the message as dedupe would.
func Try(routes map[string]config.Route, m Message) (Result, error) {
	name := config.RouteOf(routes, m.Topic)
	if name == "" {
		return Result{}, noRoute(routes, m.Topic)
	}
	route := routes[name]
	result := Result{Route: name, Rule: route.Read.For(m.Topic), Decode: route.Decodes(m.Topic)}
	entry := store.Failure{Arrival: store.Arrival{
		Raw:   store.Raw{Topic: m.Topic, Payload: m.Payload, Properties: withTenant(m, route)},
		Route: name, ReceivedAt: m.Received.Truncate(time.Millisecond),
	}}
	// A strict route names what a lenient one would pass over.
	strict := route
	strict.Policy = config.PolicyStrict
	reader := rules.Reader{Routes: map[string]config.Route{name: strict}}
	reader.Read(&entry)
	result.Reason, result.Detail = entry.Reason, entry.Detail

	reader = rules.Reader{Routes: map[string]config.Route{name: decodingAll(route)}, EncodeBody: func(unpacked []byte) ([]byte, error) { return document.ToJSON(unpacked) }}
	stored, verdict := reader.Read(&entry)
	result.Failed = verdict != rules.Accepted
	if !result.Failed {
		result.ID, result.CreatedAt, result.CreatedNanos = stored.ID, stored.CreatedAt(), stored.CreatedNanos
		result.StoredOnce, result.datedByArrival = !stored.Key.IsOfPosition() && stored.ID != "", result.CreatedAt.Equal(entry.ReceivedAt)
		result.Body, result.BodyOmitted = stored.EncodedBody, stored.BodyOmitted
	}
	return result, nil
}

func noRoute(routes map[string]config.Route, topic string) error {
	var filters []string
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		filters = append(filters, routes[name].Filter)
	}
	return fmt.Errorf("no route selects %.200q, so it would not be stored; the routes have %q. "+
		"Give a stock device's topic with its mount before it, as in 1/plug/telemetry/stock/tele/plug/STATE", topic, filters)
}

// withTenant adds the t that a broker would take from the publisher's login.
func withTenant(m Message, route config.Route) []store.Property {
	if slices.ContainsFunc(m.Properties, func(p store.Property) bool { return p.Name == envelope.PropertyTenant }) {
		return m.Properties
	}
	levels := strings.Split(m.Topic, "/")
	tenant, _ := envelope.ParseTenant(levels[min(max(route.TenantLevel, 1), len(levels))-1])
	return append(slices.Clip(m.Properties), store.Property{Name: envelope.PropertyTenant, Value: cmp.Or(tenant.String(), "1")})
}

func decodingAll(route config.Route) config.Route {
	route.Decode, route.Read = true, slices.Clone(route.Read)
	for i := range route.Read {
		route.Read[i].Decode = true
	}
	return route
}

// Print writes the result for people.
func (r Result) Print(out io.Writer) error {
	fields := []table.Field{{"route", r.Route}, {"rule", r.describeRule()}}
	if r.Failed {
		return table.PrintDetails(out, append(fields, table.Field{"failed", string(r.Reason) + ": " + r.Detail}))
	}
	created, resend, body := "none", "is stored again", cmp.Or(string(r.Body), "none: "+r.BodyOmitted)
	if !r.CreatedAt.IsZero() {
		created = r.CreatedAt.Format(time.RFC3339Nano)
	}
	if r.datedByArrival {
		created += " (its arrival)"
	}
	if r.StoredOnce {
		resend = "is a duplicate"
	}
	if !r.Decode && r.Body != nil {
		body += " (not stored, since decode is off)"
	}
	fields = append(fields, table.Field{"id", cmp.Or(r.ID, "none")}, table.Field{"created", created}, table.Field{"a resend", resend}, table.Field{"body", body})
	if r.Reason != "" {
		fields = append(fields, table.Field{"lenient", "a strict route would fail it as " + string(r.Reason) + ": " + r.Detail})
	}
	return table.PrintDetails(out, fields)
}

func (r Result) describeRule() string {
	if r.Rule == nil {
		return "none matches, so i and c are read"
	}
	parts := []string{"match: " + r.Rule.Match, "id: " + cmp.Or(r.Rule.ID, "i"), "created: " + cmp.Or(r.Rule.Created, "c")}
	for _, own := range [][2]string{{"zone", r.Rule.Zone}, {"unit", r.Rule.Unit}, {"layout", r.Rule.Layout}} {
		if own[1] != "" {
			parts = append(parts, own[0]+": "+own[1])
		}
	}
	return strings.Join(parts, ", ")
}

// Err is nil if the message would be stored.
func (r Result) Err() error {
	if !r.Failed {
		return nil
	}
	return fmt.Errorf("the message would go to failed, as %s", r.Reason)
}

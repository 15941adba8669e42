package publish

import (
	"fmt"
	"iter"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// Concern is a kind of warning, which is worth giving once in a run.
type Concern int

const (
	unrouted Concern = iota
	otherID
	early
)

// Warnings says where the message will not be stored as its sender is likely to expect.
func (s Sent) Warnings(routes map[string]config.Route, commands config.Commands) iter.Seq2[Concern, string] {
	route, routed := routes[config.RouteOf(routes, s.Topic)]
	rule := route.Read.For(s.Topic).Reading().Rule
	_, _, isCommand := commands.Addressee(s.Topic)
	return func(yield func(Concern, string) bool) {
		more := routed || isCommand || yield(unrouted, fmt.Sprintf("no route reads %q, so what goes there is not stored", s.Topic))
		if more && rule.ID != "" {
			more = yield(otherID, fmt.Sprintf("the read rule for %q has id: %s, so the IDs printed here are not those in the store", s.Topic, rule.ID))
		}
		if more && rule.Created == "" && !s.EarlyCreated.IsZero() {
			yield(early, fmt.Sprintf(`line %d has a c that means %s, since a number counts from 1970; write a date as "2026-03-04T00:00:00Z", or leave c out`,
				s.Line, s.EarlyCreated.Format(time.RFC3339)))
		}
	}
}

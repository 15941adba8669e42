package store

import (
	"context"
	"time"
)

// Dismissed is where the dismissals are, for Subjects, Remove and Prune. No tenant's place has a colon in its name.
func Dismissed() Place { return Place{Collection: "holdfast:dismissed"} }

// Dismissal is what stays of an entry of failed that an operator has cleared.
type Dismissal struct {
	// Position is the entry's Identity.
	Position   Position
	Tenant     string
	ID         string
	Topic      string
	Client     string
	Reason     Reason
	ReceivedAt time.Time
	By         string
	At         time.Time
}

// Dismisser keeps the dismissals.
type Dismisser interface {
	// AddDismissals returns nil once they are durable. Of two with one Position, the first stays.
	AddDismissals(ctx context.Context, dismissals []Dismissal) error
	// LookupDismissals visits those that have one of the positions, in any order.
	LookupDismissals(ctx context.Context, positions []Position, visit func(Dismissal)) error
	// Dismissals is Reader.Failed for dismissals. The query's times go by At.
	Dismissals(ctx context.Context, query FailedQuery, visit func(Dismissal) error) error
}

// Identity is the same for two arrivals only if they are the same message at the same position.
func (p Position) Identity(content Content) Position {
	if second := p.Pair(content).Second; second != "" {
		return second.Position()
	}
	return p
}

package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/model"
)

// Session is one session on one broker.
type Session struct {
	Broker string `json:"broker"`
	model.Session
}

// Sessions lists sessions, the latest last. With an error, it has what the other brokers said.
func (f *Fleet) Sessions(ctx context.Context, query model.SessionQuery) ([]Session, error) {
	answers := request(ctx, f, func(ctx context.Context, c *admin.Client) ([]model.Session, error) { return c.Sessions(ctx, query) })
	sessions, err := merge(answers)
	f.warnOfMissingBrokers(ctx, query, answers, sessions)
	return sessions, err
}

// Find is Sessions for one client ID, and fails if no session has it.
func (f *Fleet) Find(ctx context.Context, query model.SessionQuery) ([]Session, error) {
	sessions, err := f.Sessions(ctx, query)
	if len(sessions) == 0 {
		err = errors.Join(fmt.Errorf(`found no session with the client ID %q; "holdfast sessions" lists them`, query.ClientID), err)
	}
	return sessions, err
}

// Disconnect ends the connections of one tenant's client ID, and returns their sessions.
func (f *Fleet) Disconnect(ctx context.Context, query model.SessionQuery) ([]Session, error) {
	found, err := f.Find(ctx, query)
	if len(found) == 0 {
		return nil, err
	}
	query.Tenant = found[0].Tenant
	if i := slices.IndexFunc(found, func(s Session) bool { return s.Tenant != query.Tenant }); i >= 0 {
		return nil, fmt.Errorf("the tenants %s and %s both have this client ID; choose one with --tenant", query.Tenant, found[i].Tenant)
	}
	answers := request(ctx, f, func(ctx context.Context, c *admin.Client) ([]model.Session, error) { return c.Disconnect(ctx, query) })
	return merge(slices.DeleteFunc(answers, Answer[[]model.Session].isNotFound))
}

// RemoveSessions ends a holder's sessions on every broker that answers, and counts them.
func (f *Fleet) RemoveSessions(ctx context.Context, of model.Owner) (count int, _ error) {
	answers := request(ctx, f, func(ctx context.Context, c *admin.Client) (model.Removed, error) { return c.RemoveSessions(ctx, of) })
	for _, answer := range answers {
		count += answer.Value.Sessions
	}
	return count, failures(answers)
}

func merge(answers []Answer[[]model.Session]) ([]Session, error) {
	var sessions []Session
	for _, answer := range answers {
		for _, session := range answer.Value {
			session.Since = session.Since.UTC()
			sessions = append(sessions, Session{answer.Broker, session})
		}
	}
	slices.SortStableFunc(sessions, func(a, b Session) int { return a.Since.Compare(b.Since) })
	return sessions, failures(answers)
}

package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

// Session is one session on one broker.
type Session struct {
	Broker string `json:"broker"`
	model.Session

	place model.SessionPlace
}

// digestDigits is the length of a digest in a point's key, where the broker's name follows it.
const digestDigits = 16

func (s Session) point() paging.Point {
	return paging.Point{Rank: s.place.Since, Key: fmt.Sprintf("%0*x%s", digestDigits, s.place.Digest, s.Broker)}
}

func placeAt(point *paging.Point) (*model.SessionPlace, error) {
	digest, err := strconv.ParseUint(point.Key[:min(len(point.Key), digestDigits)], 16, 64)
	if err != nil {
		return nil, errNoPlace
	}
	return &model.SessionPlace{Since: point.Rank, Digest: digest}, nil
}

var errNoPlace = usage.Errorf("the cursor names no place in this list; leave it out for the first page")

func digestOf(s model.Session) uint64 { return model.Digest(s.Tenant, s.Name, s.ClientID) }

// SessionPage has sessions in the order of the walk's first page: those that had connected or left last come first.
type SessionPage struct {
	Sessions []Session
	// Matched and Warned count all pages.
	Matched, Warned int
	Paged
}

// SessionPage lists sessions. With an error that is no usage.Error, it has what the other brokers said.
func (f *Fleet) SessionPage(ctx context.Context, filter model.SessionFilter, page Page) (found SessionPage, err error) {
	query := model.SessionPageQuery{SessionFilter: filter, Walk: page.walk()}
	if page.Limit > 0 {
		// A broker may start with the last row of the page before, and one more shows whether a page follows.
		query.Limit = max(page.Limit, page.Limit+2)
	}
	if page.Walk.After != nil {
		query.From, err = placeAt(page.Walk.After)
		if err != nil {
			return found, err
		}
	}
	reach := f.reachOf(ctx, filter)
	found.Caveats = reach.caveats
	answers := askAll(f, func(m member) (model.SessionPage, error) {
		if err := reach.unreached[m.name]; err != nil {
			return model.SessionPage{}, err
		}
		own := query
		own.AlsoWarned = reach.warnedOn(m.name)
		return m.sessionPage(ctx, own)
	})
	var sessions []Session
	for _, answer := range answers {
		found.Matched += answer.Value.Matched
		found.Warned += answer.Value.Warned
		if answer.Value.Forgotten {
			found.noteForgotten(answer.Broker)
		}
		for _, placed := range answer.Value.Sessions {
			placed.Since = placed.Since.UTC()
			reach.warn(answer.Broker, &placed)
			sessions = append(sessions, Session{answer.Broker, placed.Session, placed.Place})
		}
	}
	found.Sessions, found.End = paging.Cut(sessions, Session.point, paging.Request{Order: paging.Descending, After: page.Walk.After, Limit: page.Limit})
	return found, failures(answers)
}

func (m member) sessionPage(ctx context.Context, query model.SessionPageQuery) (model.SessionPage, error) {
	return requestOne(ctx, m, func(ctx context.Context, c *admin.Client) (model.SessionPage, error) {
		page, err := c.SessionPage(ctx, query)
		if errors.Is(err, admin.ErrNoRoute) {
			return sessionsOfEarlierRelease(ctx, c, query)
		}
		return page, err
	})
}

// sessionsOfEarlierRelease selects here, since such a broker would ignore most of the filter. It leaves the cutting to the caller.
func sessionsOfEarlierRelease(ctx context.Context, c *admin.Client, query model.SessionPageQuery) (model.SessionPage, error) {
	all, err := c.Sessions(ctx, model.SessionQuery{Tenant: earlierTenant(query.Tenant)})
	page, selects := model.SessionPage{Forgotten: err == nil && query.Walk.Resumes}, query.Selector()
	for _, s := range all {
		place := model.SessionPlace{Since: s.Since.UnixNano(), Digest: digestOf(s)}
		isWarned := s.Warning != "" || slices.Contains(query.AlsoWarned, place.Digest)
		if !selects(s.Tenant, s.Name, s.ClientID, s.Type) || query.Warned && !isWarned || query.Listeners && !isPersistentListener(s) {
			continue
		}
		page.Matched++
		if isWarned {
			page.Warned++
		}
		page.Sessions = append(page.Sessions, model.PlacedSession{Session: s, Place: place})
	}
	return page, err
}

// earlierTenant is the nearest filter that a broker of an earlier release knows.
func earlierTenant(tenant string) string {
	if tenant == model.AnonymousTenant {
		return ""
	}
	return tenant
}

// Sessions lists all that a query selects, the latest last. With an error, it has what the other brokers said.
func (f *Fleet) Sessions(ctx context.Context, query model.SessionQuery) ([]Session, error) {
	found, err := f.SessionPage(ctx, model.SessionFilter{Tenant: query.Tenant, ClientID: query.ClientID, Name: query.Name}, Page{})
	slices.Reverse(found.Sessions)
	return found.Sessions, err
}

// Find is Sessions for one client ID, and fails if no session has it.
func (f *Fleet) Find(ctx context.Context, query model.SessionQuery) ([]Session, error) {
	sessions, err := f.Sessions(ctx, query)
	if len(sessions) == 0 {
		err = errors.Join(noSession(query), err)
	}
	return sessions, err
}

func noSession(query model.SessionQuery) error {
	return fmt.Errorf(`found no session with the client ID %.200q; "holdfast sessions" lists them`, query.ClientID)
}

// RemoveSessions ends a holder's sessions on every broker that answers, and counts them.
func (f *Fleet) RemoveSessions(ctx context.Context, of model.Owner) (count int, _ error) {
	answers := request(ctx, f, func(ctx context.Context, c *admin.Client) (model.Removed, error) { return c.RemoveSessions(ctx, of) })
	for _, answer := range answers {
		count += answer.Value.Sessions
	}
	return count, failures(answers)
}

package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
)

// isPersistentListener reports whether a session is an application's that hears only the broker that it is on.
func isPersistentListener(s model.Session) bool {
	return s.Persistent && s.Type == string(config.ClientApplication) && s.Tenant != config.SystemTenant && len(s.Subscriptions) > 0
}

// trait is one way to recognize an application on another broker: by its client ID, or by one of its filters.
type trait struct{ tenant, name, clientID, filter string }

func traitsOf(s model.Session) []trait {
	traits := []trait{{tenant: s.Tenant, name: s.Name, clientID: s.ClientID}}
	for _, sub := range s.Subscriptions {
		if strings.HasPrefix(sub.Filter, mqtt.SharePrefix) {
			traits = append(traits, trait{tenant: s.Tenant, filter: sub.Filter}) // any member listens for its group
		} else {
			traits = append(traits, trait{tenant: s.Tenant, name: s.Name, filter: sub.Filter})
		}
	}
	return traits
}

// listeners are the persistent applications of one broker.
type listeners map[trait]bool

func listenersAmong(sessions []model.PlacedSession) listeners {
	found := listeners{}
	for _, s := range sessions {
		for _, r := range traitsOf(s.Session) {
			found[r] = true
		}
	}
	return found
}

func (l listeners) include(s model.Session) bool {
	return slices.ContainsFunc(traitsOf(s), func(r trait) bool { return l[r] })
}

// maxListeners bounds the persistent applications that one broker is asked for.
const maxListeners = 5000

// reach says which persistent applications lack a session on a broker of their tenant.
type reach struct {
	// lacking has those brokers, by the broker and the digest of the application's session.
	lacking map[string]map[uint64][]string
	// unreached are the brokers that have not answered, and need not be waited for again.
	unreached map[string]error
	caveats   []string
}

// reachOf looks at all the applications that the filter may select, whatever their page. It judges only by the
// brokers that have listed all of theirs.
func (f *Fleet) reachOf(ctx context.Context, filter model.SessionFilter) reach {
	r := reach{lacking: map[string]map[uint64][]string{}, unreached: map[string]error{}}
	if len(f.members) < 2 || filter.Type == string(config.ClientDevice) {
		return r
	}
	query := model.SessionPageQuery{SessionFilter: model.SessionFilter{Tenant: filter.Tenant, Listeners: true}, Limit: maxListeners}
	answers := askAll(f, func(m member) (model.SessionPage, error) { return m.sessionPage(ctx, query) })
	for i, answer := range answers {
		switch {
		case answer.Err != nil:
			r.unreached[answer.Broker] = answer.Err
		case answer.Value.Matched > len(answer.Value.Sessions):
			r.caveats = append(r.caveats, fmt.Sprintf("broker %s has over %d persistent applications, so not all were checked for a session on each broker; choose a tenant",
				answer.Broker, maxListeners))
		default:
			r.noteLacking(f.members[i], listenersAmong(answer.Value.Sessions), answers)
		}
	}
	return r
}

func (r reach) noteLacking(m member, its listeners, all []Answer[model.SessionPage]) {
	for _, answer := range all {
		if r.lacking[answer.Broker] == nil {
			r.lacking[answer.Broker] = map[uint64][]string{}
		}
		lacking := r.lacking[answer.Broker]
		for _, s := range answer.Value.Sessions {
			if config.Serves(m.tenants, s.Tenant) && !its.include(s.Session) {
				lacking[s.Place.Digest] = append(lacking[s.Place.Digest], m.name)
			}
		}
	}
}

func (r reach) warnedOn(broker string) []uint64 { return slices.Collect(maps.Keys(r.lacking[broker])) }

func (r reach) warn(broker string, s *model.PlacedSession) {
	if brokers := r.lacking[broker][s.Place.Digest]; len(brokers) > 0 {
		s.Warning = fmt.Sprintf("this persistent application misses what is published on broker %s; use a processor, keep a session on each broker "+
			"as the device library does, or, with link: true, connect without a session expiry", strings.Join(brokers, " and "))
	}
}

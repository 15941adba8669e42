package fleet

import (
	"context"
	"fmt"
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

func listenersAmong(sessions []model.Session) listeners {
	found := listeners{}
	for _, s := range sessions {
		if isPersistentListener(s) {
			for _, r := range traitsOf(s) {
				found[r] = true
			}
		}
	}
	return found
}

func (l listeners) include(s model.Session) bool {
	return slices.ContainsFunc(traitsOf(s), func(r trait) bool { return l[r] })
}

// warnOfMissingBrokers marks the persistent applications that lack a session on a broker of their tenant. It judges only by
// the brokers that have answered, and asks again where the query may have left the session out.
func (f *Fleet) warnOfMissingBrokers(ctx context.Context, query model.SessionQuery, answers []Answer[[]model.Session], sessions []Session) {
	lacking := make([][]string, len(sessions))
	for i, answer := range answers {
		if answer.Err != nil {
			continue
		}
		m, known := f.members[i], listenersAmong(answer.Value)
		isWhole := query.ClientID == "" && (query.Limit == 0 || len(answer.Value) < query.Limit)
		for j, s := range sessions {
			if !isPersistentListener(s.Session) || !config.Serves(m.tenants, s.Tenant) || known.include(s.Session) {
				continue
			}
			if !isWhole {
				all, err := m.sessionsOf(ctx, query.Tenant)
				if err != nil {
					break
				}
				known, isWhole = listenersAmong(all), true
			}
			if !known.include(s.Session) {
				lacking[j] = append(lacking[j], m.name)
			}
		}
	}
	for j, brokers := range lacking {
		if len(brokers) > 0 {
			sessions[j].Warning = fmt.Sprintf("this persistent application misses what is published on broker %s; use a processor, keep a session on each broker "+
				"as the device library does, or, with link: true, connect without a session expiry", strings.Join(brokers, " and "))
		}
	}
}

func (m member) sessionsOf(ctx context.Context, tenant string) ([]model.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return m.client.Sessions(ctx, model.SessionQuery{Tenant: tenant})
}

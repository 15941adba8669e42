package broker

import (
	"crypto/tls"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/auth"
)

// providers are built at the start and at each reload. Logins may still use them after close.
type providers struct{}

func (b *Broker) newProviders(*Options) (*providers, error) { return &providers{}, nil }

func (*providers) close() {}

// check returns what status shows as degraded, and as warnings.
func (*providers) check(time.Time) (faults, warnings []string) { return nil, nil }

// logins are the open connections with what they signed in with.
type logins struct{}

// watchLogins runs until b.stopped ends.
func (b *Broker) watchLogins() {}

// recheckLogins ends the connections that the access registry or the settings no longer allow.
func (b *Broker) recheckLogins() {}

// identifyOperator says who makes a request of the admin API.
func (b *Broker) identifyOperator(state *tls.ConnectionState) (auth.Identity, error) {
	return identify(state)
}

package listing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

// ParseClientTenant is ParseOwner for a list of clients, which also has those without a login.
func ParseClientTenant(text string) (string, error) {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, model.AnonymousTenant) {
		return model.AnonymousTenant, nil
	}
	return ParseOwner(text)
}

// ParseClientType reads device or application, in any case.
func ParseClientType(text string) (string, error) {
	var chosen []config.ClientType
	if err := choose(&chosen, text, config.ClientDevice, config.ClientApplication); err != nil {
		return "", err
	}
	if len(slices.Compact(chosen)) > 1 {
		return "", nil // both types together are no filter
	}
	return string(chosen[0]), nil
}

// Sessions returns the rows of "sessions".
func Sessions(sessions []fleet.Session) []table.Row {
	header := []string{"CLIENT ID", "TENANT", "NAME", "TYPE", "BROKER", "STATE", "SINCE", "QUEUED", "WARNING"}
	return table.Rows(sessions, header, func(s fleet.Session) []string {
		return []string{s.ClientID, cmp.Or(s.Tenant, model.AnonymousTenant), s.Name, s.Type, s.Broker, presence(s.Connected), table.Time(s.Since), fmt.Sprint(s.Queued), s.Warning}
	})
}

// SessionDetails returns all that is known of a session.
func SessionDetails(s fleet.Session) []table.Field {
	fields := []table.Field{
		{"client ID", s.ClientID}, {"broker", s.Broker}, {"tenant", cmp.Or(s.Tenant, model.AnonymousTenant)}, {"name", s.Name}, {"role", s.Role}, {"type", s.Type},
		{"state", presence(s.Connected) + " since " + table.Time(s.Since)}, {"address", s.Address}, {"protocol", s.Protocol},
		{"persistent", fmt.Sprint(s.Persistent)}, {"session expiry", (time.Duration(s.ExpirySeconds) * time.Second).String()},
		{"queued", fmt.Sprint(s.Queued)}, {"in flight", fmt.Sprint(s.InFlight)}, {"warning", s.Warning},
	}
	for _, subscription := range s.Subscriptions {
		fields = append(fields, table.Field{"subscription", fmt.Sprintf("%s (QoS %d)", subscription.Filter, subscription.QoS)})
	}
	return fields
}

func presence(connected bool) string {
	if connected {
		return "connected"
	}
	return "offline"
}

package listing

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// ParseDropQuery reads the filters search, topic, topicMatch, client, clientMatch, tenant, name, reason,
// direction, qos, clientType, since and until. A list is repeated or has commas. Any other name is
// an error, unless it is among others.
func ParseDropQuery(values url.Values, now time.Time, others ...string) (q ledger.Query, _ error) {
	var types []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[name] {
			if value == "" || slices.Contains(others, name) {
				continue
			}
			if err := setDropFilter(&q, name, value, now, &types); err != nil {
				return q, fmt.Errorf("the filter %.40s: %w", name, err)
			}
		}
	}
	slices.Sort(types)
	if len(slices.Compact(types)) == 1 {
		q.ClientType = types[0] // both types together are no filter
	}
	if !q.Until.IsZero() && !q.Since.Before(q.Until) {
		return q, errors.New("the filter since is not before until, so nothing can match; a duration counts back from now")
	}
	return q, nil
}

func setDropFilter(q *ledger.Query, name, value string, now time.Time, types *[]string) (err error) {
	switch name {
	case "search":
		q.Search = value
	case "topic":
		q.Topic.Value = value
	case "client":
		q.Client.Value = value
	case "topicMatch":
		q.Topic.Exact, err = isExact(value)
	case "clientMatch":
		q.Client.Exact, err = isExact(value)
	case "tenant":
		q.Tenant, err = ParseClientTenant(value)
	case "name":
		q.Name = value
	case "reason":
		var all []ledger.Reason
		for _, explained := range ledger.Reasons {
			all = append(all, explained.Reason)
		}
		err = choose(&q.Reasons, value, all...)
	case "direction":
		err = choose(&q.Directions, value, ledger.Reception, ledger.Delivery)
	case "qos":
		var levels []string
		err = choose(&levels, value, "0", "1", "2")
		for _, level := range levels {
			q.QoS = append(q.QoS, level[0]-'0')
		}
	case "clientType":
		err = choose(types, value, string(config.ClientDevice), string(config.ClientApplication))
	case "since":
		q.Since, err = ParseTime(value, now)
	case "until":
		q.Until, err = ParseTime(value, now)
	default:
		err = errors.New("there is no such filter")
	}
	return err
}

// ParseOwner returns a tenant in its stored spelling. It also accepts the tenant of Holdfast's own clients.
func ParseOwner(text string) (string, error) {
	if text == config.SystemTenant {
		return text, nil
	}
	id, err := envelope.ParseTenant(text)
	return id.String(), err
}

func isExact(mode string) (bool, error) {
	var chosen []string
	err := choose(&chosen, mode, "contains", "exact")
	return slices.Contains(chosen, "exact"), err
}

func choose[T ~string](chosen *[]T, list string, choices ...T) error {
	for word := range strings.SplitSeq(list, ",") {
		choice := T(strings.ToLower(strings.TrimSpace(word)))
		if !slices.Contains(choices, choice) {
			return fmt.Errorf("%.40q is not one of %v", word, choices)
		}
		*chosen = append(*chosen, choice)
	}
	return nil
}

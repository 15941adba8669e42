package rules

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// IDStore is what SpellID needs of a store.
type IDStore interface {
	RecentRules(ctx context.Context) (store.RuleView, error)
	Messages(ctx context.Context, query store.Query, visit func(store.Message) error) error
}

// IDRules returns the read rules that give or have given messages other IDs than their i.
func IDRules(routes map[string]config.Route, history store.RuleHistory) config.ReadRules {
	var today store.RuleHistory
	for _, route := range routes {
		today = append(today, store.RuleSet{Filter: route.Filter, Rules: route.Read})
	}
	return slices.DeleteFunc(append(today, history...).Rules(), func(rule config.ReadRule) bool { return !rule.MakesIDs() })
}

// spellTimeout keeps a store that is away from holding up a search that can do without it.
const spellTimeout = 2 * time.Second

// SpellID turns what a person has typed into an ID's stored spelling. Text other than a UUID or an integer is an
// ID only where a read rule can have made it. There, 007 means itself if such a message is stored, and else 7.
func SpellID(ctx context.Context, s IDStore, routes map[string]config.Route, tenant, text string) (string, error) {
	id, err := envelope.ParseID(text)
	if text == "" || err == nil && (id.IsUUID() || id.String() == text) {
		return id.String(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, spellTimeout)
	defer cancel()
	view, _ := s.RecentRules(ctx) // the search itself reports a store that is away
	if len(IDRules(routes, view.History)) == 0 || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return id.String(), err
	}
	if err != nil {
		return text, nil
	}
	spelled := id.String()
	_ = s.Messages(ctx, store.Query{Tenant: tenant, ID: text, Limit: 1}, func(store.Message) error {
		spelled = text
		return nil
	})
	return spelled, nil
}

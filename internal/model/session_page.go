package model

import (
	"cmp"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// SessionFilter selects sessions for a list. An empty field selects all.
type SessionFilter struct {
	// Tenant may be AnonymousTenant.
	Tenant string `json:"tenant,omitempty"`
	// ClientID is a whole one, or a long one as the ledger has cut it.
	ClientID string `json:"clientId,omitempty"`
	Name     string `json:"name,omitempty"`
	// Search is a part of the client ID or of the name, or a whole type, in any case.
	Search string `json:"search,omitempty"`
	Type   string `json:"type,omitempty"`
	// Warned selects those with a warning.
	Warned bool `json:"warned,omitempty"`
	// Listeners selects the tenants' persistent applications that have a subscription.
	Listeners bool `json:"listeners,omitempty"`
}

// Selector returns the test of a session's Tenant, Name, ClientID and Type. It does not heed Warned and Listeners.
func (f SessionFilter) Selector() func(tenant, name, clientID, clientType string) bool {
	search := NewSearch(f.Search)
	return func(tenant, name, clientID, clientType string) bool {
		return SelectsTenant(f.Tenant, tenant) && (f.Name == "" || f.Name == name) && (f.Type == "" || f.Type == clientType) &&
			(f.ClientID == "" || f.ClientID == clientID || ledger.IsClipped(f.ClientID, clientID)) &&
			(search.lower == clientType || search.Finds(clientID, name))
	}
}

// SessionPlace is where a session stands in a walk. The list starts with the greatest.
type SessionPlace struct {
	// Since is the session's at the first page, in Unix nanoseconds.
	Since int64 `json:"since"`
	// Digest is of its tenant, name and client ID.
	Digest uint64 `json:"digest"`
}

// Compare orders two places.
func (p SessionPlace) Compare(other SessionPlace) int {
	return cmp.Or(cmp.Compare(p.Since, other.Since), cmp.Compare(p.Digest, other.Digest))
}

// SessionPageQuery asks one broker for its part of a page.
type SessionPageQuery struct {
	SessionFilter
	// AlsoWarned are the digests of sessions whose warning only the other brokers' answers show.
	AlsoWarned []uint64 `json:"alsoWarned,omitempty"`
	Walk       Walk     `json:"walk"`
	// From is the greatest place that is wanted, or nil.
	From *SessionPlace `json:"from,omitempty"`
	// Limit of zero is all.
	Limit int `json:"limit,omitempty"`
}

// SessionPage answers a SessionPageQuery.
type SessionPage struct {
	Sessions []PlacedSession `json:"sessions"`
	// Matched and Warned count all pages.
	Matched int `json:"matched"`
	Warned  int `json:"warned"`
	// Forgotten says that the broker does not know the walk, and has gone by the order of now.
	Forgotten bool `json:"forgotten,omitempty"`
}

// PlacedSession is a row of a SessionPage.
type PlacedSession struct {
	Session
	Place SessionPlace `json:"place"`
}

package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Anonymous stands for the tenant of the clients without a login, where an empty one would select all.
const Anonymous = "anonymous"

// Query selects entries. An empty field selects all.
type Query struct {
	// Search is a part of the topic or of the client ID, in any case.
	Search        string
	Topic, Client Text
	// Tenant may be Anonymous. Name is the whole of what the client signed in with.
	Tenant, Name string
	Reasons      []Reason
	Directions   []Direction
	QoS          []byte
	// ClientType leaves out the entries whose type is not known, too.
	ClientType string
	// Since and Until select the drops of that period. Entry.Uncertain says how exact that is.
	Since, Until time.Time
}

// Text matches what contains it in any case, or with Exact only itself.
type Text struct {
	Value string
	Exact bool
}

// selector returns the test of an entry, for all but the period.
func (q Query) selector() func(*Entry) bool {
	search, topic, client := containing(q.Search), q.Topic.selector(maxTopicBytes), q.Client.selector(maxNameBytes)
	return func(e *Entry) bool {
		return among(q.Reasons, e.Reason) && among(q.Directions, e.Direction) && among(q.QoS, e.QoS) &&
			(q.Tenant == "" || q.Tenant == cmp.Or(e.Tenant, Anonymous)) && (q.Name == "" || q.Name == e.Name) &&
			(q.ClientType == "" || q.ClientType == e.ClientType) &&
			topic(e.Topic) && client(e.ClientID) && (search(e.Topic) || search(e.ClientID))
	}
}

// selector also finds a long text in the form that the ledger has cut it to.
func (t Text) selector(keptBytes int) func(string) bool {
	contains, clipped := containing(t.Value), clip(t.Value, keptBytes)
	if t.Exact && t.Value != "" {
		return func(text string) bool { return text == t.Value || text == clipped }
	}
	return func(text string) bool { return text == clipped || contains(text) }
}

func containing(part string) func(string) bool {
	part = strings.ToLower(part)
	return func(text string) bool { return part == "" || strings.Contains(strings.ToLower(text), part) }
}

func among[T comparable](chosen []T, value T) bool {
	return len(chosen) == 0 || slices.Contains(chosen, value)
}

package model

// ConsumerFilter selects consumers for a list. An empty field selects all.
type ConsumerFilter struct {
	Channel string `json:"channel,omitempty"`
	// Search is a part of the consumer's Name or ClientName, in any case.
	Search string `json:"search,omitempty"`
}

// ChannelPageQuery asks for the channels, each with a page of its consumers. Routes and queues come first, so that no
// crowd of clients hides them, and then those that were furthest behind at the first page.
type ChannelPageQuery struct {
	ConsumerFilter
	Walk Walk `json:"walk"`
	// Offset counts the places on earlier pages. A Limit of zero is all.
	Offset int `json:"offset,omitempty"`
	Limit  int `json:"limit,omitempty"`
}

// Includes reports whether a place, counted from 0, is on the page.
func (q ChannelPageQuery) Includes(place int) bool { return place >= q.Offset && !q.EndsBefore(place) }

// EndsBefore reports whether a place is on a later page.
func (q ChannelPageQuery) EndsBefore(place int) bool { return q.Limit > 0 && place-q.Offset >= q.Limit }

// ChannelPage answers a ChannelPageQuery.
type ChannelPage struct {
	Channels []ChannelStatus `json:"channels"`
	// Matched counts the consumers of all pages. More says that some are on a later one.
	Matched int  `json:"matched"`
	More    bool `json:"more"`
	// Forgotten says that the broker does not know the walk, and has gone by the order of now.
	Forgotten bool `json:"forgotten,omitempty"`
}

// The kinds of consumer.
const (
	KindClient = "client"
	KindGroup  = "group"
	KindRoute  = "route"
	// KindWorkers is a queue's one position.
	KindWorkers = "workers"
)

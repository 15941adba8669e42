package audit

import "time"

// DefaultTimeout is for how long a trace searches the journals, unless it is told otherwise.
const DefaultTimeout = 5 * time.Second

// Query names the messages to trace.
type Query struct {
	// Tenant and ID may be in any spelling.
	Tenant, ID string
	// Since is inclusive and Until exclusive. They go by a copy's arrival, and zero is no limit.
	Since, Until time.Time
	// Timeout bounds the search of the journals, and then that of the inbox. Zero is DefaultTimeout.
	Timeout time.Duration
	// grace replaces searchGrace in tests.
	grace time.Duration
	// commandID is ID as a command has it.
	commandID string
}

// Trail is what a trace found.
type Trail struct {
	Tenant string `json:"tenant"`
	ID     string `json:"id"`
	// Since and Until are the query's.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Messages are oldest first. A UUID names one, and an integer may name several.
	Messages []Message `json:"messages"`
	// Commands are the devices' commands with the ID, oldest first.
	Commands []Command `json:"commands,omitempty"`
	Searched []Search  `json:"searched"`
	// Problems say what did not answer or was not searched, so where more copies may be.
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
}

// Message is the copies that have one duplicate key, oldest first.
type Message struct {
	// State is that of the copy that got furthest.
	State     State     `json:"state"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	StoredAt  time.Time `json:"storedAt,omitzero"`
	Copies    []Copy    `json:"copies"`
}

// Search is a span of one channel that was searched: the offsets from From up to but not including
// Until, which arrived from Oldest to Newest.
type Search struct {
	Broker  string    `json:"broker"`
	Channel string    `json:"channel"`
	From    uint64    `json:"from"`
	Until   uint64    `json:"until"`
	Oldest  time.Time `json:"oldest,omitzero"`
	Newest  time.Time `json:"newest,omitzero"`
}

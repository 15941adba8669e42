package audit

import "time"

// Options limit an audit, and follow it. A zero field is no limit.
type Options struct {
	Broker, Route string
	// Since goes by a record's arrival at its broker.
	Since time.Time
	// Repair has Verify store again what is missing or altered.
	Repair bool
	// OnMissing hears of each record that is missing or altered, and is not repaired. An error from it ends the audit.
	OnMissing func(Copy) error
	// OnRepaired hears of each that is, in its new state.
	OnRepaired func(Copy) error
	// OnProgress hears how many offsets have been passed, and how many there are.
	OnProgress func(done, total uint64)
}

// Report is the outcome of an audit.
type Report struct {
	// Balanced means that every broker answered, and that every record has a state.
	Balanced  bool      `json:"balanced"`
	StartedAt time.Time `json:"startedAt"`
	Seconds   float64   `json:"seconds"`
	Books     []Book    `json:"books"`
	Total     Sums      `json:"total"`
	// Commands are apart from Books and Total, which count messages. It is zero where no broker takes commands.
	Commands CommandBooks `json:"commands,omitzero"`
	// Problems say what kept a part from being audited. Notes do not change the verdict.
	Problems []string `json:"problems"`
	Notes    []string `json:"notes"`
	// Spans are what a verification could check.
	Spans []Search `json:"spans,omitempty"`

	verified bool
}

// CommandBooks have the records of the route of commands, with a book for each broker.
type CommandBooks struct {
	Books []Book `json:"books"`
	Total Sums   `json:"total"`
}

// Book has one route's records on one broker, at the offsets from From up to but not including Until.
type Book struct {
	Broker  string `json:"broker"`
	Route   string `json:"route"`
	Channel string `json:"channel"`
	From    uint64 `json:"from"`
	Until   uint64 `json:"until"`
	Sums
}

// Sums count records by state. The fields from Stored to Missing add up to Records.
type Sums struct {
	Records         uint64 `json:"records"`
	Stored          uint64 `json:"stored"`
	Duplicates      uint64 `json:"duplicates"`
	Failed          uint64 `json:"failed"`
	Waiting         uint64 `json:"waiting"`
	Discarded       uint64 `json:"discarded"`
	Removed         uint64 `json:"removed"`
	PossiblyRemoved uint64 `json:"possiblyRemoved"`
	Purged          uint64 `json:"purged"`
	Altered         uint64 `json:"altered"`
	Missing         uint64 `json:"missing"`
	// Repaired were missing or altered, and count under the state that they have now.
	Repaired uint64 `json:"repaired,omitempty"`
	// InInbox is the part of Waiting that has left its broker.
	InInbox uint64 `json:"inInbox"`
	// Dismissed is the part of Discarded that failed, and was cleared from there.
	Dismissed uint64 `json:"dismissed,omitempty"`
}

func (s *Sums) count(state State) {
	s.Records++
	switch state {
	case Stored:
		s.Stored++
	case Duplicate:
		s.Duplicates++
	case Failed:
		s.Failed++
	case InInbox:
		s.Waiting++
		s.InInbox++
	case Waiting:
		s.Waiting++
	case Discarded:
		s.Discarded++
	case Dismissed:
		s.Discarded++
		s.Dismissed++
	case Purged:
		s.Purged++
	case Altered:
		s.Altered++
	case Removed:
		s.Removed++
	case PossiblyRemoved:
		s.PossiblyRemoved++
	default:
		s.Missing++
	}
}

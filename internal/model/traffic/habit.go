package traffic

import "slices"

// Habit is one way to break the conventions.
type Habit uint8

// The habits.
const (
	NoVersion Habit = iota
	NoExpiry
	LowQoS
	Retained
	ChangingClientID
	NoSessionExpiry
	LongProperty
	PrefixedProperty
	JSON
	Early

	HabitCount
)

// Advice says what a habit costs, and what to do instead.
type Advice struct {
	Habit  string `json:"habit"`
	Advice string `json:"advice"`
}

// Conventions has the advice for each habit.
var Conventions = [HabitCount]Advice{
	NoVersion:        {"no_version", "Set the user property v, so that readers can tell the payload's layouts apart."},
	NoExpiry:         {"no_expiry", "Set a Message Expiry Interval, so that subscribers are not handed stale messages."},
	LowQoS:           {"qos_below_2", "Publish at QoS 2. QoS 0 is outside the promise, and QoS 1 sends more duplicates."},
	Retained:         {"retained", "Leave Retain off, or use a latest channel where the current value is wanted."},
	ChangingClientID: {"changing_client_id", "Keep one client ID. Each new one starts a new session, and leaves the old one's messages behind."},
	NoSessionExpiry:  {"session_expiry_0", "Ask for a session expiry, such as 3600 s, so that open flows and subscriptions outlive a lost connection."},
	LongProperty:     {"long_property", "Keep user property names to three characters, since they travel with every message."},
	PrefixedProperty: {"x_property", "Drop the X- from user property names."},
	JSON:             {"json", "Send CBOR, which is smaller and holds times and UUIDs exactly."},
	Early:            {"early_created", "Send c as ISO 8601 text or as seconds since 1970, by a clock that is set. If c is no such time, give the topic a read rule."},
}

// Habits is a set of habits.
type Habits uint16

// Set adds the habit if it applies.
func (h *Habits) Set(habit Habit, applies bool) {
	if applies {
		*h |= 1 << habit
	}
}

// Findings names the habits whose count is not zero.
func Findings(counts [HabitCount]uint64) (found []Finding) {
	for habit, count := range counts {
		if count > 0 {
			found = append(found, Finding{Conventions[habit].Habit, count})
		}
	}
	return found
}

// Advice returns the advice for the habits that occur in the report.
func (r Report) Advice() []Advice {
	return slices.DeleteFunc(slices.Clone(Conventions[:]), func(a Advice) bool { return !r.has(a.Habit) })
}

func (r Report) has(habit string) bool {
	return slices.Contains(r.allHabits, habit) || slices.ContainsFunc(r.Nonconformers, func(client Nonconformer) bool {
		return slices.ContainsFunc(client.Habits, func(found Finding) bool { return found.Habit == habit })
	})
}

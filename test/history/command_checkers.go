package history

import (
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// precision is that of a document's times, other than its arrival.
	precision = time.Millisecond
	// nearFault is how long before or after a fault a command that reaches its device counts as in flight.
	nearFault = 5 * time.Second
	// maxUnanswered is the number of attempts without an answer after which dispatch gives a command up.
	maxUnanswered = 5
)

// NoCommandInvented wants each receipt and each document to be of a command that was sent to that device, and no
// command to have two documents.
func NoCommandInvented(r *CommandRun) error {
	v := Violation{Checker: "NoCommandInvented"}
	known := byPayload(r.cases())
	for device, receipts := range r.Receipts {
		for _, receipt := range receipts {
			if c := known[receipt.Payload]; c == nil || c.Device != device {
				v.add("%s got %q, which no one sent it", device, receipt.Payload)
			}
		}
	}
	for i := range r.Documents {
		document := &r.Documents[i]
		switch c := known[string(document.Payload)]; {
		case c == nil || c.Device != document.Device:
			v.add("the store has %q for %s, which no one sent it", document.Payload, document.Device)
		case c.document != document:
			v.add("%s has more than one document", c)
		}
	}
	return v.verdict()
}

// EveryCommandFinished wants each command acknowledged, and in the store with a final state.
func EveryCommandFinished(r *CommandRun) error {
	v := Violation{Checker: "EveryCommandFinished"}
	for _, c := range r.cases() {
		switch {
		case c.AcknowledgedAt.IsZero():
			v.add("%s was never acknowledged", c)
		case c.document == nil:
			v.add("%s has no document", c)
		case c.is(store.CommandPending):
			v.add("%s is still pending: %s", c, c.document.Cause)
		}
	}
	return v.verdict()
}

// ArrivalsAreTrue wants each command's place in its queue to lie between its sending and its acknowledgement. The
// other checkers can then take the store's word for which of two commands is the newer.
func ArrivalsAreTrue(r *CommandRun) error {
	v := Violation{Checker: "ArrivalsAreTrue"}
	for _, c := range r.cases() {
		if c.document == nil || c.AcknowledgedAt.IsZero() || c.isDisplaced() {
			continue
		}
		if arrived := c.document.ArrivedAt(); arrived.Before(c.SentAt) || arrived.After(c.AcknowledgedAt) {
			v.add("%s is said to have arrived at %s", c, clock(arrived))
		}
	}
	return v.verdict()
}

// NoOlderAfterNewer wants no device to get a command after one that is newer, by the senders' record or by the store's.
func NoOlderAfterNewer(r *CommandRun) error {
	v := Violation{Checker: "NoOlderAfterNewer"}
	known := byPayload(r.cases())
	for _, receipts := range r.Receipts {
		var had []*commandCase
		for _, receipt := range receipts {
			c := known[receipt.Payload]
			if c == nil {
				continue
			}
			if i := slices.IndexFunc(had, func(other *commandCase) bool { return c.wasSentBefore(other) || c.isStoredBefore(other) }); i >= 0 {
				v.add("%s came at %s, after %s", c, clock(receipt.At), had[i])
			}
			had = append(had, c)
		}
	}
	return v.verdict()
}

// wasSentBefore reports whether c was acknowledged before the other's first try. Commands that overlap have no order.
func (c *commandCase) wasSentBefore(other *commandCase) bool {
	if c.AcknowledgedAt.IsZero() {
		return false
	}
	latest := c.AcknowledgedAt
	if c.isDisplaced() {
		latest = c.document.ArrivedAt()
	}
	return latest.Before(other.SentAt)
}

func (c *commandCase) isStoredBefore(other *commandCase) bool {
	return c.document != nil && other.document != nil && c.document.Order().Compare(other.document.Order()) < 0
}

// NoDeliveredMissed wants each command that is delivered to have been run by its device.
func NoDeliveredMissed(r *CommandRun) error {
	v := Violation{Checker: "NoDeliveredMissed"}
	for _, c := range r.cases() {
		if c.is(store.CommandDelivered) && c.runs == 0 {
			v.add("%s is delivered, and its device has not run it", c)
		}
	}
	return v.verdict()
}

// RepeatsOnlyAtFaults wants a command to come again only directly after itself, and only if it was in flight at a
// fault or at the end of its device's connection. Each of those accounts for one repeat on a device.
func RepeatsOnlyAtFaults(r *CommandRun) error {
	v := Violation{Checker: "RepeatsOnlyAtFaults"}
	for device, receipts := range r.Receipts {
		unused := slices.Clone(r.Faults)
		for _, at := range r.Disconnects[device] {
			unused = append(unused, Fault{From: at, Until: at})
		}
		// Taking the one that ends first leaves the most for later repeats.
		slices.SortFunc(unused, func(a, b Fault) int { return a.Until.Compare(b.Until) })
		had := map[string]bool{}
		for i, receipt := range receipts {
			isRepeat := had[receipt.Payload]
			had[receipt.Payload] = true
			if !isRepeat {
				continue
			}
			before := receipts[i-1]
			cause := slices.IndexFunc(unused, func(f Fault) bool { return f.explains(before.At, receipt.At) })
			switch {
			case before.Payload != receipt.Payload:
				v.add("%s got %q again at %s, after %q", device, receipt.Payload, clock(receipt.At), before.Payload)
			case cause < 0:
				v.add("%s got %q at %s and again at %s, with no fault to account for it", device, receipt.Payload, clock(before.At), clock(receipt.At))
			default:
				unused = slices.Delete(unused, cause, cause+1)
			}
		}
	}
	return v.verdict()
}

func (f Fault) explains(first, again time.Time) bool {
	return f.From.Before(again) && first.After(f.From.Add(-nearFault)) && first.Before(f.Until.Add(nearFault))
}

// OnceNeverTwice wants no command with once to come twice, whatever has happened.
func OnceNeverTwice(r *CommandRun) error {
	v := Violation{Checker: "OnceNeverTwice"}
	for _, c := range r.cases() {
		if c.Once && c.runs+c.refusals > 1 {
			v.add("%s came %d times", c, c.runs+c.refusals)
		}
	}
	return v.verdict()
}

// StatesAreTrue wants a reason in the run for each final state other than delivered. Unless that state is unknown,
// the device must not have run the command.
func StatesAreTrue(r *CommandRun) error {
	v := Violation{Checker: "StatesAreTrue"}
	queues := map[store.DeviceID][]*commandCase{}
	for _, c := range r.cases() {
		if c.document != nil {
			queues[c.Device] = append(queues[c.Device], c)
		}
	}
	for _, queue := range queues {
		slices.SortFunc(queue, func(a, b *commandCase) int { return a.document.Order().Compare(b.document.Order()) })
		for i, c := range queue {
			if c.is(store.CommandPending) || c.is(store.CommandDelivered) {
				continue
			}
			if untruth := c.untruth(queue[i+1:]); untruth != "" {
				v.add("%s is %s, and %s", c, c.document.State, untruth)
			}
		}
	}
	return v.verdict()
}

// untruth says what speaks against the command's state, given its device's newer commands.
func (c *commandCase) untruth(newer []*commandCase) string {
	hasRunOut := c.TTL > 0 && c.document.FinishedAt.After(c.SentAt.Add(c.TTL-2*precision))
	isOutdated := c.Key != "" && slices.ContainsFunc(newer, func(other *commandCase) bool { return other.Key == c.Key })
	mayEnd := c.Once || c.CancelAsked || hasRunOut || isOutdated || c.refusals > 0 || c.document.Unanswered >= maxUnanswered
	switch {
	case !slices.Contains(store.CommandStates(), c.document.State):
		return "there is no such state"
	case c.document.Cause == "":
		return "has no cause"
	case c.runs > 0 && !c.is(store.CommandUnknown):
		return "its device has run it"
	case c.is(store.CommandRejected) && c.refusals == 0:
		return "its device has not refused it"
	case c.is(store.CommandExpired) && !hasRunOut:
		return "its time had not run out"
	case c.is(store.CommandCancelled) && !c.CancelAsked:
		return "no one asked for that"
	case c.is(store.CommandReplaced) && !isOutdated:
		return "no newer one has its key"
	case c.is(store.CommandLate) && !slices.ContainsFunc(newer, (*commandCase).wasSent):
		return "no newer one has gone out"
	case c.is(store.CommandUnknown) && !c.wasSent():
		return "it has never gone out"
	case c.is(store.CommandUnknown) && !mayEnd:
		return "nothing kept it from being sent again"
	}
	return ""
}

// MostDelivered keeps a system that gives up from passing the other checkers. It wants 80% of all commands delivered,
// and 95% of those that nothing but lateness can end.
func MostDelivered(r *CommandRun) error {
	v := Violation{Checker: "MostDelivered"}
	want := func(percent int, which string, cases []*commandCase) {
		delivered := 0
		for _, c := range cases {
			if c.is(store.CommandDelivered) {
				delivered++
			}
		}
		if delivered == 0 || 100*delivered < percent*len(cases) {
			v.add("%d of %d %s are delivered, and %d%% should be", delivered, len(cases), which, percent)
		}
	}
	want(80, "commands", r.cases())
	want(95, "plain commands", slices.DeleteFunc(r.cases(), func(c *commandCase) bool {
		return c.Once || c.Key != "" || c.TTL > 0 || c.CancelAsked || c.refusals > 0
	}))
	return v.verdict()
}

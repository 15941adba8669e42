package dedupe

import (
	"slices"
	"sync"

	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// outcome is what became of a message.
type outcome int

const (
	undecided outcome = iota
	stored
	duplicate
	// rejected means that it breaks a rule. It becomes failed unless a look-up shows that a retry has
	// stored it.
	rejected
	// failed means that it breaks a rule, and is not stored.
	failed
	// unstorable means that it breaks none and yet could not be stored. It is worth another attempt.
	unstorable
	// waiting means that it is not its tenant's turn, or that its tenant's own place has not taken it yet.
	waiting
	// canary means that it is heartbeat's probe, and no message.
	canary
	// purged means that a purge covers it, so it is stored nowhere.
	purged
	outcomeCount
)

// item is a message and its outcome. Reason and Detail are set if it is failed or unstorable.
type item struct {
	store.Failure
	outcome outcome
	// keys are set if its key is made of its position in a log.
	keys store.KeyPair
	// aliases are what it may be stored as under earlier read rules.
	aliases []rules.Alias
	// waitsFor is the queue that takes it if it is waiting.
	waitsFor string
	// delay is the error, if any, that left it waiting.
	delay error
	// share is charged for the work on it, and sent is its Size. Only a worker sets them.
	share *share
	sent  int
	// reserved is what its decoded body has taken from its tenant's reserve.
	reserved int
}

// isOpen reports whether its outcome depends on the store.
func (i *item) isOpen() bool { return i.outcome == undecided || i.outcome == rejected }

// needsLookup reports whether the store must be searched for it before an insert. A message with two keys
// may be stored under the second while retention has freed the first, and an insert would then store it
// twice.
func (i *item) needsLookup() bool { return i.outcome == rejected || !i.keys.IsZero() }

func everyItem(*item) bool { return true }

// read applies the rules to the item and returns its document, unless the item has to wait for its turn.
func (i *item) read(reader *rules.Reader) (message store.Message) {
	var verdict rules.Verdict
	i.metered(i.sent-len(i.Payload)+mostUnpacked(i.Payload), func() int {
		message, verdict = reader.Read(&i.Failure)
		if verdict != rules.Unchecked {
			i.aliases = reader.Aliases(&i.Arrival, &message)
		}
		return len(message.EncodedBody)
	})
	switch {
	case i.outcome == waiting:
	case verdict == rules.Unchecked:
		i.outcome = unstorable
	case verdict == rules.Rejected && i.OriginalSize > 0:
		i.outcome = failed // a message that was cut cannot have been stored
	case verdict == rules.Rejected:
		i.outcome = rejected
	}
	return message
}

func (i *item) fail(reason store.Reason, detail string) {
	i.outcome, i.Reason, i.Detail = failed, reason, detail
}

func (i *item) giveUp(cause string) {
	i.outcome, i.Reason, i.Detail = unstorable, store.ReasonGiveUp, store.ValidText(cause)
}

// workset is the messages that are decided together. Worksets are pooled, to save allocations.
type workset struct {
	items []item
	// messages are pending: their outcomes depend on the store. owners gives the item of each.
	messages []store.Message
	owners   []*item
	// meter is nil in a retry or a replay.
	meter *meter
	// waitedForPlace means that the messages come from the queue for a tenant's place, and can hold up no others.
	waitedForPlace bool
	// replaced has the original entry of each item that failed holds with the reason replaced.
	replaced map[store.Position]store.Failure
}

var worksets = sync.Pool{New: func() any { return new(workset) }}

func newWorkset(room int) *workset {
	set := worksets.Get().(*workset)
	set.items, set.messages, set.owners = slices.Grow(set.items, room), slices.Grow(set.messages, room), slices.Grow(set.owners, room)
	return set
}

func (set *workset) recycle() {
	set.empty()
	worksets.Put(set)
}

func (set *workset) empty() {
	set.keepPending(func(int) bool { return false })
	clear(set.items)
	clear(set.replaced)
	set.items, set.meter, set.waitedForPlace = set.items[:0], nil, false
}

// reopen undoes an attempt to decide the items, but for those that it has stored.
func (set *workset) reopen() {
	set.keepPending(func(int) bool { return false })
	for i := range set.items {
		if old := &set.items[i]; old.outcome == stored {
			old.reserved = 0
		} else {
			*old = item{Failure: old.Failure}
		}
	}
}

func (set *workset) add(arrival store.Arrival) {
	set.items = append(set.items, item{Failure: store.Failure{Arrival: arrival}})
}

// addPending makes an item's document pending.
func (set *workset) addPending(owner *item, message store.Message) {
	owner.keys = message.Key.Pair(message.Content())
	set.messages, set.owners = append(set.messages, message), append(set.owners, owner)
}

// keepPending removes from the pending messages those for which keep returns false.
func (set *workset) keepPending(keep func(index int) bool) {
	kept := 0
	for i := range set.messages {
		if keep(i) {
			set.messages[kept], set.owners[kept] = set.messages[i], set.owners[i]
			kept++
		}
	}
	clear(set.messages[kept:])
	clear(set.owners[kept:])
	set.messages, set.owners = set.messages[:kept], set.owners[:kept]
}

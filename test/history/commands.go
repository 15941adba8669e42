package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Command is one command as its sender knows it, with all its tries.
type Command struct {
	// Payload is unique in a run. It names the command, since an MQTT 3 device gets no ID.
	Payload string
	Device  store.DeviceID
	Once    bool
	Key     string
	// TTL is zero for one that outlasts the run.
	TTL time.Duration
	// Direct says that it went straight to the store.
	Direct bool
	// SentAt is before its first try, and AcknowledgedAt after its last.
	SentAt, AcknowledgedAt time.Time
	// Resent says that a broker was given a copy, and did not answer.
	Resent bool
	// CancelAsked is set before the store is asked.
	CancelAsked bool
}

// Receipt is a command's coming to a device.
type Receipt struct {
	Payload string
	At      time.Time
	// Refused says that the device did not run it, and answered with a failure.
	Refused bool
}

// Fault is a time in which a process or a way between two was out of order.
type Fault struct {
	Name        string
	From, Until time.Time
}

// CommandRun is what senders, devices and the store say of one run. They must all have had one clock.
type CommandRun struct {
	Commands []Command
	// Receipts are in the order in which each device had them.
	Receipts map[store.DeviceID][]Receipt
	Faults   []Fault
	// Disconnects are the ends of each device's connections.
	Disconnects map[store.DeviceID][]time.Time
	Documents   []store.Command
}

// CommandLog gathers a CommandRun. It is safe for concurrent use, and the zero CommandLog is empty.
type CommandLog struct {
	mutex       sync.Mutex
	run         CommandRun
	lastReceipt time.Time
}

// Sent records a command whose sender has finished with it.
func (l *CommandLog) Sent(c Command) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.run.Commands = append(l.run.Commands, c)
}

// Received is called before the device answers.
func (l *CommandLog) Received(device store.DeviceID, payload string, refused bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.run.Receipts == nil {
		l.run.Receipts = map[store.DeviceID][]Receipt{}
	}
	l.lastReceipt = time.Now()
	l.run.Receipts[device] = append(l.run.Receipts[device], Receipt{payload, l.lastReceipt, refused})
}

// Disconnected records that a device's connection has ended now.
func (l *CommandLog) Disconnected(device store.DeviceID) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.run.Disconnects == nil {
		l.run.Disconnects = map[store.DeviceID][]time.Time{}
	}
	l.run.Disconnects[device] = append(l.run.Disconnects[device], time.Now())
}

// Mended records a fault that has ended now.
func (l *CommandLog) Mended(name string, from time.Time) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.run.Faults = append(l.run.Faults, Fault{name, from, time.Now()})
}

// LastReceipt is when any device last had a command.
func (l *CommandLog) LastReceipt() time.Time {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.lastReceipt
}

// Payloads returns what a device has had so far, in order.
func (l *CommandLog) Payloads(device store.DeviceID) (payloads []string) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, receipt := range l.run.Receipts[device] {
		payloads = append(payloads, receipt.Payload)
	}
	return payloads
}

// Run joins the log and the store's documents. Senders and devices must have stopped.
func (l *CommandLog) Run(documents []store.Command) *CommandRun {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	run := l.run
	run.Documents = documents
	return &run
}

// A CommandChecker returns a *Violation if its guarantee is broken.
type CommandChecker func(*CommandRun) error

// CommandPromise returns the checkers that hold for commands at QoS 1 and 2 under any fault, once all have finished.
func CommandPromise() []CommandChecker {
	return []CommandChecker{
		NoCommandInvented, EveryCommandFinished, ArrivalsAreTrue, NoOlderAfterNewer, NoDeliveredMissed,
		RepeatsOnlyAtFaults, OnceNeverTwice, StatesAreTrue, MostDelivered,
	}
}

// Judge joins the checkers' verdicts.
func (r *CommandRun) Judge(checkers ...CommandChecker) error {
	var verdicts []error
	for _, check := range checkers {
		verdicts = append(verdicts, check(r))
	}
	return errors.Join(verdicts...)
}

// States counts the documents in each state.
func (r *CommandRun) States() map[store.CommandState]int {
	states := map[store.CommandState]int{}
	for i := range r.Documents {
		states[r.Documents[i].State]++
	}
	return states
}

// Repeats counts the times that a device has run a command again.
func (r *CommandRun) Repeats() (repeats int) {
	for _, c := range r.cases() {
		repeats += max(c.runs-1, 0)
	}
	return repeats
}

func (r *CommandRun) String() string {
	var resent, displaced int
	for _, c := range r.cases() {
		if c.Resent {
			resent++
		}
		if c.isDisplaced() {
			displaced++
		}
	}
	return fmt.Sprintf("%d commands under %d faults: %v; %d repeats; %d resent, and %d of those stored by a copy that came after the acknowledgement",
		len(r.Commands), len(r.Faults), r.States(), r.Repeats(), resent, displaced)
}

// commandCase is all that is known of one command.
type commandCase struct {
	Command
	// document is nil if the store has none.
	document *store.Command
	// runs and refusals count its receipts at its own device.
	runs, refusals int
}

// cases are in the order of r.Commands.
func (r *CommandRun) cases() []*commandCase {
	cases := make([]*commandCase, len(r.Commands))
	for i := range r.Commands {
		cases[i] = &commandCase{Command: r.Commands[i]}
	}
	known := byPayload(cases)
	for i := range r.Documents {
		if c := known[string(r.Documents[i].Payload)]; c != nil {
			c.document = &r.Documents[i]
		}
	}
	for device, receipts := range r.Receipts {
		for _, receipt := range receipts {
			switch c := known[receipt.Payload]; {
			case c == nil || c.Device != device:
			case receipt.Refused:
				c.refusals++
			default:
				c.runs++
			}
		}
	}
	return cases
}

func byPayload(cases []*commandCase) map[string]*commandCase {
	known := make(map[string]*commandCase, len(cases))
	for _, c := range cases {
		known[c.Payload] = c
	}
	return known
}

func (c *commandCase) is(state store.CommandState) bool {
	return c.document != nil && c.document.State == state
}

// isDisplaced reports whether the store has the copy that was given up on, and that reached its broker only after
// the other was acknowledged. A broker that wakes cannot tell such a copy from a new command.
func (c *commandCase) isDisplaced() bool {
	return c.Resent && c.document != nil && c.document.ArrivedAt().After(c.AcknowledgedAt)
}

func (c *commandCase) wasSent() bool {
	return c.document != nil && slices.ContainsFunc(c.document.History, func(e store.CommandEvent) bool { return e.Event == store.EventSent })
}

const timeOfDay = "15:04:05.000"

func clock(t time.Time) string { return t.UTC().Format(timeOfDay) }

func (c *commandCase) String() string {
	text := fmt.Sprintf("%q for %s (sent %s, acknowledged %s, direct %t, resent %t)",
		c.Payload, c.Device, clock(c.SentAt), clock(c.AcknowledgedAt), c.Direct, c.Resent)
	if c.document == nil {
		return text
	}
	for _, event := range c.document.History {
		text += fmt.Sprintf("\n\t\t%s %s: %s", clock(event.At), event.Event, cmp.Or(event.Detail, "-"))
	}
	return text + "\n\t"
}

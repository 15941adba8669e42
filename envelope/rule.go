package envelope

import (
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/document/instant"
)

// The values of a Rule's ID and Created that are no pointers.
const (
	// IDContent makes an ID of the topic and the unpacked payload.
	IDContent = "content"
	// IDNone gives a message no ID, so that each publish is a message.
	IDNone = "none"
	// CreatedReceived dates a message by its arrival.
	CreatedReceived = "received"
)

// Rule says where a device that knows nothing of Holdfast puts a message's ID and creation time. Its fields are
// the keys of a read rule in the configuration, and docs/read-rules.md states their meaning.
type Rule struct {
	// ID is a JSON Pointer into the payload, IDContent or IDNone. Empty is i.
	ID string
	// Created is a JSON Pointer, or CreatedReceived. Empty is c.
	Created string
	// Zone names the time zone of a time with no offset, such as Europe/Tallinn. Empty is UTC. A program
	// that may run where the system has no zones imports time/tzdata.
	Zone string
	// Unit is s, ms, us or ns. If it is empty, a number's size decides.
	Unit string
	// Layout is for a time in other text than ISO 8601, in strftime's spelling.
	Layout string
}

// RuleError says what is wrong with a Rule.
type RuleError struct {
	// Key is the field at fault, in lower case.
	Key string
	// Detail gives the cause and the cure.
	Detail string
}

func (e *RuleError) Error() string { return e.Key + ": " + e.Detail }

func wrongRule(key, format string, args ...any) *RuleError {
	return &RuleError{Key: key, Detail: fmt.Sprintf(format, args...)}
}

// NewReader checks a rule. The error is a *RuleError.
func NewReader(rule Rule) (*Reader, error) {
	r := &Reader{rule: rule}
	for _, step := range []func() *RuleError{r.prepareID, r.prepareCreated, r.prepareZone, r.prepareUnit, r.prepareLayout} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Reader) prepareID() *RuleError {
	var err error
	switch r.rule.ID {
	case "":
		r.pointers.id = pointer{keyID}
	case IDNone:
	case IDContent:
		if r.rule.Created == CreatedReceived {
			return wrongRule("id", "content needs a time from the payload, since equal bytes without one may be two readings; "+
				"point created at the payload's time, or write id: none")
		}
	default:
		r.pointers.id, err = parsePointer(r.rule.ID)
	}
	if err != nil {
		return wrongRule("id", "%q is no pointer: %v; write one, or content or none", r.rule.ID, err)
	}
	return nil
}

func (r *Reader) prepareCreated() *RuleError {
	var err error
	switch r.rule.Created {
	case "":
		r.pointers.created = pointer{keyCreated}
	case CreatedReceived:
	default:
		r.pointers.created, err = parsePointer(r.rule.Created)
	}
	if err != nil {
		return wrongRule("created", "%q is no pointer: %v; write one, or received", r.rule.Created, err)
	}
	return nil
}

func (r *Reader) prepareZone() *RuleError {
	const cure = "write a name from the IANA database, in its own case, such as Europe/Tallinn; Etc/GMT-2 is a fixed two hours east of UTC"
	switch r.rule.Zone {
	case "":
		return nil
	case "Local":
		return wrongRule("zone", "Local is another zone on each machine; %s", cure)
	}
	zone, err := time.LoadLocation(r.rule.Zone)
	if err != nil {
		return wrongRule("zone", "there is no time zone %q; %s", r.rule.Zone, cure)
	}
	r.format.Zone = zone
	return nil
}

func (r *Reader) prepareUnit() *RuleError {
	units := map[string]time.Duration{"": 0, "s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond}
	unit, known := units[r.rule.Unit]
	if !known {
		return wrongRule("unit", "there is no unit %q; write s, ms, us or ns, or leave it out and the number's size decides", r.rule.Unit)
	}
	r.format.Unit = unit
	return nil
}

func (r *Reader) prepareLayout() *RuleError {
	if r.rule.Layout == "" {
		return nil
	}
	layout, err := instant.NewLayout(r.rule.Layout)
	if err != nil {
		return wrongRule("layout", "%q is no layout: %v", r.rule.Layout, err)
	}
	r.format.Layout = layout
	return nil
}

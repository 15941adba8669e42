package processors

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// Patience is how long an operator waits for a running group to carry out a request.
	Patience     = 10 * time.Second
	pollInterval = 200 * time.Millisecond
)

// What has become of a request.
const (
	Done = "done"
	// Pending is for a group that runs, and AtNextStart for one that does not.
	Pending     = "pending"
	AtNextStart = "at_next_start"
	// Unconfirmed is for a group without a usable report.
	Unconfirmed = "unconfirmed"
)

// RequestStore is what Send needs of the store.
type RequestStore interface {
	Reports
	AddGroupRequest(ctx context.Context, group store.GroupID, request store.GroupRequest) (store.GroupRequest, error)
	GroupRequests(ctx context.Context, group store.GroupID) ([]store.GroupRequest, error)
}

// Receipt is for a request that the store has.
type Receipt struct {
	store.GroupID
	Request store.GroupRequest `json:"request"`
	Outcome string             `json:"outcome"`
	// Message says the outcome in words.
	Message string `json:"message"`
}

// ParseKey checks the key of a message that is set aside.
func ParseKey(text string) (string, error) {
	const longest = 1024
	text = strings.ToLower(strings.TrimSpace(text))
	if _, err := hex.DecodeString(text); err != nil || text == "" || len(text) > longest {
		return "", errors.New(`give a message's key in hex, as "holdfast processors show GROUP" prints it`)
	}
	return text, nil
}

// Send stores a request, and waits for up to patience until a group that runs has carried it out. A group that
// is not known gets it only if the choice has a State. An error that is the operator's is a usage.Error.
func Send(ctx context.Context, database RequestStore, choice Choice, request store.GroupRequest, patience time.Duration) (Receipt, error) {
	group, err := addressee(ctx, database, choice)
	if err != nil {
		return Receipt{}, err
	}
	if err := checkRequest(ctx, database, group, request); err != nil {
		return Receipt{}, err
	}
	request, err = database.AddGroupRequest(ctx, group.GroupID, request)
	if err != nil {
		return Receipt{}, err
	}
	outcome := outcomeOf(group, request)
	waiting, stop := context.WithTimeout(ctx, patience)
	defer stop()
	for outcome == Pending && store.Sleep(waiting, pollInterval) {
		// The request is stored, so a failed look must not make it seem to have failed.
		if now, err := find(waiting, database, exactly(group.GroupID)); err == nil {
			outcome = outcomeOf(now, request)
		}
	}
	return Receipt{group.GroupID, request, outcome, describe(group, request, outcome) + describeStart(request)}, nil
}

// CheckSetAside returns a usage.Error unless a group reports at most so many messages set aside.
func CheckSetAside(ctx context.Context, database Reports, choice Choice, most int64) error {
	group, err := find(ctx, database, choice)
	switch {
	case err != nil:
		return err
	case group.Fault != "":
		return usage.Errorf("nothing is done, for the report of group %s cannot be used: %s", group.GroupID, group.Fault)
	case group.SetAside > most:
		return usage.Errorf("nothing is done, for group %s has set %d aside by now, and not %d; look at them first", group.GroupID, group.SetAside, most)
	}
	return nil
}

// addressee gives a group that is not known a status with a Fault.
func addressee(ctx context.Context, database Reports, choice Choice) (store.GroupStatus, error) {
	group, err := find(ctx, database, choice)
	unknown, isUnknown := errors.AsType[unknownError](err)
	switch {
	case isUnknown && choice.State == "":
		return group, usage.Errorf("%w, and one whose user may not report takes a request with --state DATABASE", err)
	case isUnknown:
		group = store.GroupStatus{GroupReport: store.GroupReport{GroupID: choice.idIn(database)}, Fault: unknown.Error()}
	case errors.Is(err, store.ErrReportsHidden) && choice.State != "":
		group = store.GroupStatus{GroupReport: store.GroupReport{GroupID: choice.idIn(database)}, Fault: err.Error()}
	case err != nil:
		return group, err
	}
	return group, usage.Mark(group.Check())
}

func checkRequest(ctx context.Context, database RequestStore, group store.GroupStatus, request store.GroupRequest) error {
	if group.Fault != "" {
		return nil
	}
	namesAll := group.SetAside <= int64(len(group.Latest))
	named := slices.ContainsFunc(group.Latest, func(note store.SetAsideNote) bool { return note.Key == request.Key })
	if request.Key != "" && namesAll && !named {
		return usage.Errorf(`group %s has set no message aside with that key; "holdfast processors show %s" lists those that it has`, group.GroupID, group.Arguments())
	}
	earlier, err := database.GroupRequests(ctx, group.GroupID)
	if err != nil {
		return err
	}
	// One more would push the oldest out of the store.
	if len(earlier) >= store.MaxGroupRequests && earlier[0].At.After(group.RequestsThrough) {
		return usage.Errorf("group %s has yet to carry out %d requests, which is the most that the store keeps; start it first", group.GroupID, len(earlier))
	}
	return nil
}

func outcomeOf(group store.GroupStatus, request store.GroupRequest) string {
	switch {
	case group.Fault != "":
		return Unconfirmed
	case !group.RequestsThrough.Before(request.At):
		return Done
	case len(group.Running()) > 0:
		return Pending
	}
	return AtNextStart
}

func describe(group store.GroupStatus, request store.GroupRequest, outcome string) string {
	what := map[store.RequestKind]string{store.RequestRetry: "retry", store.RequestDismiss: "dismissal", store.RequestReset: "reset"}[request.Kind]
	switch outcome {
	case Done:
		return fmt.Sprintf("group %s has carried out the %s", group.GroupID, what)
	case Pending:
		return fmt.Sprintf(`group %s has not carried out the %s yet, and still will; "holdfast processors show %s" has its instances' problems`, group.GroupID, what, group.Arguments())
	case AtNextStart:
		return fmt.Sprintf("group %s does not run, and will carry out the %s at its next start", group.GroupID, what)
	}
	return fmt.Sprintf("the %s is stored for group %s, which carries it out when it runs, but cannot confirm that: %s", what, group.GroupID, cmp.Or(group.Fault, "its report cannot be used"))
}

// describeStart names where a reset starts, since the group leaves out whatever came before.
func describeStart(request store.GroupRequest) string {
	switch {
	case request.Kind != store.RequestReset:
		return ""
	case request.KeepStart:
		return "; the reset keeps the group's start"
	case request.Since.IsZero():
		return "; the new start is the oldest message"
	}
	return fmt.Sprintf("; the new start is %s, and what was received earlier is left out", table.Time(request.Since))
}

// RemoveStore is what Remove needs of the store.
type RemoveStore interface {
	Reports
	RemoveGroup(ctx context.Context, group store.GroupID) (bool, error)
}

// Remove forgets the report of a group that does not run.
func Remove(ctx context.Context, database RemoveStore, choice Choice) (store.GroupID, error) {
	group, err := find(ctx, database, choice)
	if err != nil {
		return store.GroupID{}, err
	}
	if running := group.Running(); len(running) > 0 {
		return store.GroupID{}, fmt.Errorf("group %s runs, as %s, and would report again at once; stop all its instances first", group.GroupID, running[0].Name)
	}
	_, err = database.RemoveGroup(ctx, group.GroupID)
	return group.GroupID, err
}

package store

import (
	"reflect"
	"testing"
	"time"
)

func TestACommandEndsAsUnsentOnlyIfThatIsCertain(t *testing.T) {
	earlier := &Ending{CommandExpired, "first"}
	for name, c := range map[string]struct {
		before Progress
		state  CommandState
		ending *Ending
	}{
		"never sent":        {Progress{}, CommandCancelled, nil},
		"sent in vain":      {Progress{Unanswered: 1}, CommandUnknown, nil},
		"on its way":        {Progress{Attempt: &Attempt{}}, CommandPending, &Ending{CommandCancelled, "asked"}},
		"about to end, too": {Progress{Attempt: &Attempt{}, Ending: earlier}, CommandPending, earlier},
	} {
		p := c.before
		p.State = CommandPending
		p.End(time.Unix(1, 0), CommandCancelled, "asked")
		if p.State != c.state || !reflect.DeepEqual(p.Ending, c.ending) || p.FinishedAt.IsZero() != (c.state == CommandPending) {
			t.Errorf("%s: %+v", name, p)
		}
	}
}

func TestAHistoryKeepsItsFirstAndLatestEvents(t *testing.T) {
	var p Progress
	for second := range int64(3 * MaxCommandEvents) {
		p.Note(time.Unix(second, 0), EventSent, "")
	}
	if len(p.History) != MaxCommandEvents || p.History[0].At.Unix() != 0 || p.History[1].At.Unix() != 2*MaxCommandEvents+1 {
		t.Errorf("the history is %v", p.History)
	}
}

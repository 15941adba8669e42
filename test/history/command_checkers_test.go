package history

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

var pump, valve = store.DeviceID{Tenant: "1", Name: "pump"}, store.DeviceID{Tenant: "1", Name: "valve"}

func minute(n int) time.Time { return epoch.Add(time.Duration(n) * time.Minute) }

// script is a run in which command n is sent at minute n, and reaches the pump two seconds later.
type script struct{ CommandRun }

func newScript() *script {
	s := &script{CommandRun{Receipts: map[store.DeviceID][]Receipt{}, Disconnects: map[store.DeviceID][]time.Time{}}}
	for n := range 40 {
		payload := strconv.Itoa(n)
		s.Commands = append(s.Commands, Command{Payload: payload, Device: pump, SentAt: minute(n), AcknowledgedAt: minute(n).Add(time.Second)})
		document := store.Command{Key: payload, Device: pump, Raw: store.Raw{Payload: []byte(payload)}, Arrived: minute(n).UnixNano()}
		document.Note(minute(n), store.EventSent, "")
		document.Finish(minute(n).Add(3*time.Second), store.CommandDelivered, "")
		s.Documents = append(s.Documents, document)
		s.Receipts[pump] = append(s.Receipts[pump], Receipt{Payload: payload, At: minute(n).Add(2 * time.Second)})
	}
	return s
}

func (s *script) receipt(n int) int {
	return slices.IndexFunc(s.Receipts[pump], func(r Receipt) bool { return r.Payload == strconv.Itoa(n) })
}

func (s *script) miss(n int) {
	s.Receipts[pump] = slices.Delete(s.Receipts[pump], s.receipt(n), s.receipt(n)+1)
}

func (s *script) label(n int, state store.CommandState) {
	s.Documents[n].State, s.Documents[n].Cause = state, "a cause"
}

// end has a command finish without going out.
func (s *script) end(n int, state store.CommandState) {
	s.miss(n)
	s.label(n, state)
	s.Documents[n].History = nil
}

// bring has command n come a second after another.
func (s *script) bring(n, after int) {
	i := s.receipt(after)
	s.Receipts[pump] = slices.Insert(s.Receipts[pump], i+1, Receipt{Payload: strconv.Itoa(n), At: s.Receipts[pump][i].At.Add(time.Second)})
}

// swap has 5 come after 6, and the store agree with that.
func (s *script) swap() {
	s.miss(5)
	s.bring(5, 6)
	s.Documents[5].Arrived = s.Documents[6].Arrived + 1
}

func (s *script) fault(n int) {
	s.Faults = append(s.Faults, Fault{From: minute(n), Until: minute(n).Add(10 * time.Second)})
}

func TestEachCommandCheckerFailsOnItsOwnFault(t *testing.T) {
	const states = "StatesAreTrue"
	for name, c := range map[string]struct {
		change func(*script)
		want   string
	}{
		"nothing":                  {func(*script) {}, ""},
		"no command at all":        {func(s *script) { *s = script{} }, "MostDelivered"},
		"another device's command": {func(s *script) { s.Receipts[valve] = s.Receipts[pump][:1] }, "NoCommandInvented"},
		"a changed payload":        {func(s *script) { s.Receipts[pump][5].Payload = "x" }, "NoCommandInvented NoDeliveredMissed"},
		"a document from nowhere":  {func(s *script) { s.Commands = s.Commands[1:]; s.miss(0) }, "NoCommandInvented"},
		"a second document":        {func(s *script) { s.Documents = append(s.Documents, s.Documents[5]) }, "NoCommandInvented"},
		"a lost command":           {func(s *script) { s.Documents = s.Documents[1:]; s.miss(0) }, "EveryCommandFinished"},
		"a stuck command":          {func(s *script) { s.end(5, store.CommandPending) }, "EveryCommandFinished"},
		"no acknowledgement":       {func(s *script) { s.Commands[5].AcknowledgedAt = time.Time{} }, "EveryCommandFinished"},
		"a missed command":         {func(s *script) { s.miss(5) }, "NoDeliveredMissed"},
		"a refusal as a delivery":  {func(s *script) { s.Receipts[pump][5].Refused = true }, "NoDeliveredMissed"},

		"an arrival before the sending": {func(s *script) { s.Documents[5].Arrived -= int64(time.Second) }, "ArrivalsAreTrue"},
		"an older after a newer":        {func(s *script) { s.miss(5); s.bring(5, 6) }, "NoOlderAfterNewer"},
		"the same, and so in the store": {(*script).swap, "ArrivalsAreTrue NoOlderAfterNewer"},
		"two that overlap":              {func(s *script) { s.swap(); s.Commands[5].AcknowledgedAt = minute(7) }, ""},
		"two that overlap, against the store": {func(s *script) {
			s.miss(5)
			s.bring(5, 6)
			s.Commands[5].AcknowledgedAt = minute(7)
		}, "NoOlderAfterNewer"},
		"a resend whose first copy came last": {func(s *script) { s.swap(); s.Commands[5].Resent = true }, ""},
		"a resend that was stored in time":    {func(s *script) { s.miss(5); s.bring(5, 6); s.Commands[5].Resent = true }, "NoOlderAfterNewer"},

		"a repeat at a fault":           {func(s *script) { s.bring(5, 5); s.fault(5) }, ""},
		"a repeat at a disconnect":      {func(s *script) { s.bring(5, 5); s.Disconnects[pump] = []time.Time{s.Receipts[pump][5].At} }, ""},
		"a repeat at another's":         {func(s *script) { s.bring(5, 5); s.Disconnects[valve] = []time.Time{s.Receipts[pump][5].At} }, "RepeatsOnlyAtFaults"},
		"a repeat between two faults":   {func(s *script) { s.bring(5, 5); s.fault(4); s.fault(6) }, "RepeatsOnlyAtFaults"},
		"two repeats at one fault":      {func(s *script) { s.bring(5, 5); s.bring(5, 5); s.fault(5) }, "RepeatsOnlyAtFaults"},
		"a repeat after a newer one":    {func(s *script) { s.bring(5, 6); s.fault(5); s.fault(6) }, "NoOlderAfterNewer RepeatsOnlyAtFaults"},
		"a repeat with once at a fault": {func(s *script) { s.bring(5, 5); s.fault(5); s.Commands[5].Once = true }, "OnceNeverTwice"},

		"no such state":        {func(s *script) { s.end(5, "lost") }, states},
		"rejected":             {func(s *script) { s.label(5, store.CommandRejected); s.Receipts[pump][5].Refused = true }, ""},
		"rejected for nothing": {func(s *script) { s.end(5, store.CommandRejected) }, states},
		"expired":              {func(s *script) { s.end(5, store.CommandExpired); s.Commands[5].TTL = time.Second }, ""},
		"expired early":        {func(s *script) { s.end(5, store.CommandExpired); s.Commands[5].TTL = time.Minute }, states},
		"expired and run":      {func(s *script) { s.label(5, store.CommandExpired); s.Commands[5].TTL = time.Second }, states},
		"cancelled":            {func(s *script) { s.end(5, store.CommandCancelled); s.Commands[5].CancelAsked = true }, ""},
		"cancelled by no one":  {func(s *script) { s.end(5, store.CommandCancelled) }, states},
		"cancelled and run":    {func(s *script) { s.label(5, store.CommandCancelled); s.Commands[5].CancelAsked = true }, states},
		"replaced":             {func(s *script) { s.end(5, store.CommandReplaced); s.Commands[5].Key, s.Commands[7].Key = "k", "k" }, ""},
		"replaced by an older": {func(s *script) { s.end(5, store.CommandReplaced); s.Commands[5].Key, s.Commands[3].Key = "k", "k" }, states},
		"replaced with no key": {func(s *script) { s.end(5, store.CommandReplaced) }, states},
		"late":                 {func(s *script) { s.end(5, store.CommandLate) }, ""},
		"late and run":         {func(s *script) { s.label(5, store.CommandLate) }, states},
		"late behind an unsent": {func(s *script) {
			s.end(38, store.CommandLate)
			s.end(39, store.CommandCancelled)
			s.Commands[39].CancelAsked = true
		}, states},
		"unknown":                {func(s *script) { s.label(5, store.CommandUnknown); s.Commands[5].Once = true }, ""},
		"unknown for nothing":    {func(s *script) { s.label(5, store.CommandUnknown) }, states},
		"unknown and never sent": {func(s *script) { s.end(5, store.CommandUnknown); s.Commands[5].Once = true }, states},
		"unknown with no cause":  {func(s *script) { s.Documents[5].State, s.Commands[5].Once = store.CommandUnknown, true }, states},

		"too many late": {func(s *script) {
			for n := range 3 {
				s.end(n, store.CommandLate)
			}
		}, "MostDelivered"},
		"too many unknown": {func(s *script) {
			for n := range 9 {
				s.label(n, store.CommandUnknown)
				s.Commands[n].Once = true
			}
		}, "MostDelivered"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript()
			c.change(s)
			var failed []string
			for _, check := range CommandPromise() {
				if v, ok := errors.AsType[*Violation](s.Judge(check)); ok {
					failed = append(failed, v.Checker)
				}
			}
			if got := strings.Join(failed, " "); got != c.want {
				t.Errorf("failed: %q, want %q", got, c.want)
			}
		})
	}
}

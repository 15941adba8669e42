package devices

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

// newService is on SQLite, since the stores' contract covers how they differ.
func newService(t *testing.T) (*Service, *storetest.Database) {
	t.Parallel()
	db := storetest.New(t, "sqlite")
	c := &config.Config{Commands: config.DefaultCommands(), Roles: map[string]config.Role{"device": {Expect: time.Hour}}}
	c.Commands.Filter, c.Limits.MaxPacketSize = "+/+/commands/#", 1024
	s, err := New(c, db)
	storetest.Must(t, err)
	return s, db
}

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

func wantWords[T any](t *testing.T, got T, words string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), words) {
		t.Errorf("want %q in %v", words, got)
	}
}

func wantWrongCall(t *testing.T, err error, words string) {
	t.Helper()
	wantWords(t, err, words)
	want(t, words+" is a wrong call", errors.As(err, new(usage.Error)), true)
}

func TestSendWarnsOfWhatWillKeepACommandWaiting(t *testing.T) {
	s, db := newService(t)
	send := func() []string {
		sent, err := s.Send(t.Context(), command.Request{Tenant: "01", Device: "pump"})
		storetest.Must(t, err)
		return sent.Warnings
	}
	wantWords(t, send(), "has never connected")
	db.PutDevices(storetest.Device("1", "pump", "a/1", time.Now()))
	warnings := send()
	want(t, "warnings for a known device", len(warnings), 1)
	wantWords(t, warnings, "no dispatch is running")
	_, err := db.Beat(t.Context(), store.Worker{Role: DispatchRole, Name: "1"})
	storetest.Must(t, err)
	want(t, "warnings with a dispatch", len(send()), 0)

	_, err = s.Send(t.Context(), command.Request{Tenant: "1", Device: "pump", Payload: make([]byte, 1024)})
	wantWrongCall(t, err, "too large")
	_, err = New(&config.Config{}, db)
	wantWrongCall(t, err, "commands are off")
}

func TestAwaitDeliveryFailsForEveryOtherEnd(t *testing.T) {
	s, db := newService(t)
	pending := db.PutCommands(storetest.Command("pump", 1), storetest.Command("pump", 2), storetest.Command("pump", 3), storetest.Command("pump", 4))
	delivered, expired := pending[0], pending[1]
	delivered.Finish(time.Now(), store.CommandDelivered, "")
	expired.Finish(time.Now(), store.CommandExpired, "it slept")
	_, err := db.SwapCommands(t.Context(), []store.Command{delivered, expired})
	storetest.Must(t, err)
	_, err = db.RemoveCommands(t.Context(), []string{pending[2].Key})
	storetest.Must(t, err)

	_, err = s.AwaitDelivery(t.Context(), pending[0], 0)
	storetest.Must(t, err)
	_, err = s.AwaitDelivery(t.Context(), pending[1], 0)
	wantWords(t, err, "expired: it slept")
	_, err = s.AwaitDelivery(t.Context(), pending[2], 0)
	wantWords(t, err, "no longer in the store")
	_, err = s.AwaitDelivery(t.Context(), pending[3], 20*time.Millisecond)
	wantWords(t, err, "still pending")
}

func TestCancelSaysWhatItCouldNotStop(t *testing.T) {
	s, db := newService(t)
	var commands []store.Command
	for i := range 6 {
		commands = append(commands, storetest.Command("pump", i))
	}
	commands[0].Finish(time.Now(), store.CommandCancelled, "earlier")
	commands[1].Attempt = &store.Attempt{Token: "t", Run: "a/1"}
	commands[2].Unanswered = 1
	commands[5].Device.Name, commands[5].ID = "valve", "4"
	db.PutCommands(commands...)

	_, err := s.Select(t.Context(), Selection{IDs: []string{"4"}})
	wantWrongCall(t, err, "give the tenant and the device too")
	_, err = s.Select(t.Context(), Selection{IDs: []string{""}})
	wantWrongCall(t, err, "empty")
	_, err = s.Select(t.Context(), Selection{Tenant: "1"})
	wantWrongCall(t, err, "by their IDs")
	_, err = s.Select(t.Context(), Selection{IDs: []string{"3", "9"}})
	want(t, "an ID that is not there", errors.Is(err, ErrNoCommand), true)

	selected, err := s.Select(t.Context(), Selection{Tenant: "1", Device: "pump", IDs: []string{"0", "1", "2", "3", "4", "04"}})
	storetest.Must(t, err)
	// Dispatch is quicker with one of them.
	commands[3].Finish(time.Now(), store.CommandDelivered, "")
	_, err = db.SwapCommands(t.Context(), commands[3:4])
	storetest.Must(t, err)
	cancellations, err := s.Cancel(t.Context(), selected, "ann")
	storetest.Must(t, err)
	var outcomes []string
	for _, c := range cancellations {
		outcomes = append(outcomes, fmt.Sprint(c.Outcome, " ", c.State))
	}
	want(t, "outcomes", strings.Join(outcomes, ", "), "finished cancelled, in-flight pending, unanswered unknown, finished delivered, cancelled cancelled")
	wantWords(t, TooLate(cancellations), "3 of 5")
	want(t, "the other device's", db.StoredCommands(store.CommandQuery{Tenant: "1", Device: "valve"})[0].State, store.CommandPending)
}

func TestCancellingARetainedCommandSaysThatItsValueStays(t *testing.T) {
	c := Cancellation{Outcome: Cancelled}
	want(t, "an ordinary one", c.Explain(), "cancelled")
	c.Retain = true
	want(t, "the cure is given", strings.Contains(c.Explain(), "publish an empty retained message"), true)
}

func TestSilenceGoesByTheRoleOrByADuration(t *testing.T) {
	s, db := newService(t)
	ago := func(minutes int) time.Time { return time.Now().Add(-time.Duration(minutes) * time.Minute) }
	talks, unexpected := storetest.Device("1", "talks", "a/1", ago(500)), storetest.Device("1", "unexpected", "a/1", ago(500))
	talks.LastMessage, unexpected.Role = ago(1), "door"
	db.PutDevices(talks, unexpected, storetest.Device("1", "mute", "a/1", ago(90)), storetest.Device("1", "new", "a/1", ago(30)))
	list := func(filter DeviceFilter) (names string) {
		storetest.Must(t, s.Devices(t.Context(), filter, func(d Device) error {
			names += fmt.Sprintf("%s=%t ", d.Name, d.Silent)
			return nil
		}))
		return names
	}
	want(t, "all", list(DeviceFilter{Tenant: "01"}), "mute=true new=false talks=false unexpected=false ")
	want(t, "overdue", list(DeviceFilter{Overdue: true}), "mute=true ")
	want(t, "silent", list(DeviceFilter{SilentFor: 10 * time.Minute}), "mute=true new=true unexpected=true ")

	_, err := s.Device(t.Context(), "2", "mute")
	want(t, "another tenant's", errors.Is(err, ErrNoDevice), true)
	s.config.Roles = nil
	_, err = s.CountDevices(t.Context(), DeviceFilter{Overdue: true})
	wantWrongCall(t, err, "expect: 1h")
}

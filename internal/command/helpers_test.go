package command_test

import (
	"fmt"
	"log/slog"
	"strconv"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func want[T comparable](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

func settings() command.Settings {
	s := command.Settings{Commands: config.DefaultCommands(), MaxBytes: 1000}
	s.Filter, s.Pending = "+/+/commands/#", 3
	return s
}

// published is a command as a broker gives it to ingest. The properties are names and values in turn.
func published(offset int, at time.Time, topic, payload string, properties ...string) store.Raw {
	raw := store.Raw{Topic: topic, Payload: []byte(payload)}
	properties = append(properties, "_j", "00000000000000aa", "_o", strconv.Itoa(offset), "_c", "office", "_r", fmt.Sprint(at.UnixNano()+int64(offset)))
	for i := 0; i < len(properties); i += 2 {
		raw.Properties = append(raw.Properties, store.Property{Name: properties[i], Value: properties[i+1]})
	}
	return raw
}

func take(t *testing.T, db *storetest.Database, route string, messages ...store.Raw) {
	t.Helper()
	batch := store.Batch{ID: store.NewBatchID(), Route: route, Broker: "a", Messages: messages}
	storetest.Must(t, command.NewIntake(db, slog.New(slog.DiscardHandler)).Take(t.Context(), &batch, settings()))
}

func commandsOf(t *testing.T, db *storetest.Database, device string) (all []store.Command) {
	t.Helper()
	storetest.Must(t, db.Commands(t.Context(), store.CommandQuery{Tenant: "1", Device: device}, func(c store.Command) error {
		all = append(all, c)
		return nil
	}))
	return all
}

// statesOf spells a device's commands as payload:state.
func statesOf(t *testing.T, db *storetest.Database, device string) string {
	t.Helper()
	var states []string
	for _, c := range commandsOf(t, db, device) {
		states = append(states, string(c.Payload)+":"+string(c.State))
	}
	return fmt.Sprint(states)
}

package restore

import (
	"fmt"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/ops/backup"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestASnapshotsPendingCommandsBecomeUnknown(t *testing.T) {
	db := storetest.New(t, "sqlite")
	var commands []store.Command
	for i := range store.MaxDevicesPerCall + 2 {
		commands = append(commands, storetest.Command("pump", i))
	}
	commands[0].Finish(commands[0].ArrivedAt(), store.CommandDelivered, "")
	db.PutCommands(commands...)

	storetest.Must(t, doubtPending(t.Context(), db))
	if unknown := db.StoredCommands(store.CommandQuery{State: store.CommandUnknown}); len(unknown) != len(commands)-1 {
		t.Errorf("%d commands are unknown, and %d were pending", len(unknown), len(commands)-1)
	}
	if _, at, err := db.CommandRecord(t.Context(), store.RecordRestored); at == "" {
		t.Errorf("the restore is not recorded: %v", err)
	}
}

// transcript keeps what a restore says.
type transcript struct {
	backup.Reporter
	strings.Builder
}

func (t *transcript) Say(format string, args ...any) { fmt.Fprintf(&t.Builder, format, args...) }

func TestPendingCommandsEndOnlyAtTheOperatorsWord(t *testing.T) {
	for _, test := range []struct {
		job           Job
		archivedStore string
		state         store.CommandState
		says          string
	}{
		{Job{}, "", store.CommandPending, "left as they are, with 1 pending"},
		{Job{PartsNamed: true}, "", store.CommandUnknown, ""},
		{Job{Overwrite: true}, "", store.CommandUnknown, ""},
		{Job{Overwrite: true}, "mongodb", store.CommandPending, "1 that the store already had stay pending"},
	} {
		db, said := storetest.New(t, "sqlite"), &transcript{}
		db.PutCommands(storetest.Command("pump", 1))
		r := restoration{Job: test.job, archive: &backup.Archive{}}
		r.Reporter, r.archive.Store, r.sources.Store = said, test.archivedStore, db
		storetest.Must(t, r.settlePending(t.Context()))
		if state := db.StoredCommands(store.CommandQuery{})[0].State; state != test.state || !strings.Contains(said.String(), test.says) {
			t.Errorf("%+v: the command is %s, and the restore says %q", test, state, said.String())
		}
	}
}

package restore

import (
	"testing"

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

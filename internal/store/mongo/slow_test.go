//go:build long

package mongo_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

// slowDown delays each such command of this store, until another test takes the failpoint.
func slowDown(t *testing.T, db *storetest.Database, delay time.Duration, commands ...string) {
	t.Helper()
	_, app, _ := strings.Cut(db.URL, "appName=")
	admin(t, db.URL, fmt.Sprintf(`{"configureFailPoint": "failCommand", "mode": "alwaysOn", "data": {"appName": %q,
		"failCommands": ["%s"], "blockConnection": true, "blockTimeMS": %d}}`, app, strings.Join(commands, `", "`), delay.Milliseconds()))
}

// The set-up's calls add up to more than one call may take.
func TestLongSlowServerIsSetUpAtTheFirstTry(t *testing.T) {
	db := storetest.New(t, "mongo")
	slowDown(t, db, 300*time.Millisecond, "find", "insert", "update", "delete", "aggregate", "createIndexes", "listIndexes")
	storetest.Must(t, db.Check(t.Context()))
}

func TestLongServerSlowerThanTheTimeoutGetsMoreTime(t *testing.T) {
	db := storetest.New(t, "mongo")
	storetest.Must(t, db.Check(t.Context()))
	slowDown(t, db, 9*time.Second, "insert")
	_, err := db.Insert(t.Context(), storetest.Messages(0, 1))
	wantWords(t, err, "did not answer in time")
	db.Put(storetest.Message(1))
}

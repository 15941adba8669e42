package sqlite_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func TestAChangedBatchIsUnreadable(t *testing.T) {
	batch := storetest.Batch(store.Raw{Topic: "t", Payload: []byte("21.5")})
	packed, err := batch.Pack(nil)
	storetest.Must(t, err)
	packed[len(packed)-1] ^= 1
	for _, change := range []string{
		fmt.Sprintf(`inboxContent SET packed = x'%x'`, packed), `inbox SET route = 'telemetrx'`, `inbox SET broker = 'b'`,
		`inbox SET external = 1`, `inbox SET receivedAt = receivedAt + 1`, `inbox SET first = 1`, `inbox SET origin = _id`, `inbox SET content = 9`,
	} {
		db := storetest.New(t, "sqlite")
		db.Add(batch)
		db.Tamper(`UPDATE `+change, nil)
		var listed error
		storetest.Must(t, db.Batches(t.Context(), func(_ *store.Batch, unreadable error) error {
			listed = unreadable
			return nil
		}))
		lease, err := db.Claim(t.Context(), "w", time.Hour)
		storetest.Must(t, err)
		if listed == nil || len(lease.Messages) > 0 || !strings.Contains(fmt.Sprint(lease.Unreadable), "damaged") {
			t.Errorf("after UPDATE %s, the list says %v, and the claim has %+v", change, listed, lease)
		}
	}
}

func TestAFileWithoutTheAdditionsGetsThem(t *testing.T) {
	old := storetest.New(t, "sqlite")
	old.Add(storetest.Batch(storetest.Raw(0)))
	old.Tamper(`ALTER TABLE inboxContent DROP COLUMN checksum; DROP TABLE "holdfast:routes"`, nil)
	db := storetest.Open(t, old.URL)
	lease, err := db.Claim(t.Context(), "w", time.Hour)
	storetest.Must(t, err)
	storetest.Must(t, lease.Unreadable)
	if _, found, err := db.SavedRoute(t.Context(), "r"); found || err != nil || len(lease.Messages) != 1 {
		t.Errorf("got %d messages, and for a route %v and %v", len(lease.Messages), found, err)
	}
}

func TestCheckFilesFindsWhatHidesAMessage(t *testing.T) {
	for _, change := range []string{
		`UPDATE counters SET stored = 1`,
		`UPDATE messages SET sourceOffset = -1`,
		`ALTER TABLE failed RENAME reason TO reasom`,
		`ALTER TABLE "holdfast:dismissed" RENAME dismissedBy TO dismissedBx`,
		`ALTER TABLE inboxContent RENAME packed TO packee`,
		`ALTER TABLE "holdfast:rules" RENAME list TO lisu`,
		`UPDATE inbox SET leased = 2`,
		`UPDATE inbox SET dueAt = 1 << 50`,
		// The index no longer has the table's values.
		`PRAGMA writable_schema = 1; UPDATE sqlite_schema SET sql = replace(sql, '(storedAt)', '(receivedAt)') WHERE name = 'messages_storedAt'`,
	} {
		db := storetest.New(t, "sqlite")
		db.Put(storetest.Messages(0, 2)...)
		db.Add(storetest.Batch(storetest.Raw(2)))
		storetest.Must(t, db.CheckFiles(t.Context()))
		db.Tamper(change, nil)
		err := storetest.Open(t, db.URL).CheckFiles(t.Context())
		if !store.IsPermanent(err) || !strings.Contains(err.Error(), "restore it from a backup") {
			t.Errorf("after %s: %v", change, err)
		}
	}
}

func TestAValueThatFitsNoFieldIsNamedAsDamage(t *testing.T) {
	db := storetest.New(t, "sqlite")
	db.Put(storetest.Message(0))
	db.Tamper(`UPDATE messages SET payloadFormat = 300`, nil)
	err := db.Messages(t.Context(), store.Query{}, func(store.Message) error { return nil })
	if !store.IsPermanent(err) || !strings.Contains(err.Error(), "holdfast.db is damaged") {
		t.Errorf("got %v", err)
	}
}

package retained_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/retained"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
)

func TestOneTenantCannotTakeAllRoomForDeletions(t *testing.T) {
	store, _, _ := open(t)
	var log strings.Builder
	merger := retained.NewMerger(store, retained.MergerConfig{
		Journal: openJournal(t), Logger: slog.New(slog.NewTextHandler(&log, nil)),
		IsOn:     func() bool { return true },
		Now:      func() int64 { return int64(time.Hour) },
		IsPurged: func(*journal.Record) bool { return false },
		Limits:   func(string) (int, int) { return 0, 0 },
	})
	long := strings.Repeat("x", 65000)
	for i := range 520 {
		merger.Publish(message(fmt.Sprint("1/", i, long), ""), 1)
	}
	other := message("2/other"+long, "")
	other.Publisher.Tenant = "2"
	merger.Publish(other, 1)
	if merger.Latest(other.Topic) == nil {
		t.Error("the other tenant's deletion is not remembered")
	}
	if strings.Count(log.String(), "is not remembered") != 1 || !strings.Contains(log.String(), "tenant=1") {
		t.Errorf("want one warning that names tenant 1, got %q", &log)
	}
}

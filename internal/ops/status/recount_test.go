//go:build long

package status

import (
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestLongTheCountAfterACrashIsExactOrCalledAnEstimate(t *testing.T) {
	mongod := testenv.StartMongod(t)
	db := storetest.Open(t, mongod.URL())
	db.Put(storetest.Messages(0, 100)...)
	mongod.Stop()
	mongod.Start()
	db = storetest.Open(t, mongod.URL())
	db.Put(storetest.Messages(100, 500)...)
	mongod.Kill()
	mongod.Start()
	db = storetest.Open(t, mongod.URL())
	var got Store
	// A count has little time, which a busy machine can use up.
	testenv.Eventually(t, "an exact count", func() bool {
		got = reportOn(t, db).Store
		return got.State == up && !got.MessagesEstimated
	})
	if got.Messages != 500 {
		t.Errorf("the status has %d of 500 messages, and MongoDB's estimate is %d", got.Messages, db.Status().Messages)
	}

	for first := 500; first < 500+recountUpTo; first += 1000 {
		db.Put(storetest.Messages(first, first+1000)...)
	}
	wantPrinted(t, reportOn(t, db), `^mongodb +up +~\d+ `, `^~ is MongoDB's estimate`)
}

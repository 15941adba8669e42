package status

import (
	"regexp"
	"strings"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
)

func wantPrinted(t *testing.T, report Report, patterns ...string) {
	t.Helper()
	var text strings.Builder
	storetest.Must(t, report.Print(&text))
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(text.String()) {
			t.Errorf("want %s in\n%s", pattern, &text)
		}
	}
}

func TestABrokerOfTheFirstRelease(t *testing.T) {
	f := wellFacts()
	f.brokers[0].Value.Connections = 4
	wantPrinted(t, f.judge(), `^a +up +mqtts://a:8883 +4 .* 3 +not reported$`)
}

func TestAConsoleIsListedOnlyWhileItReports(t *testing.T) {
	f := wellFacts()
	f.stats.Workers = append(f.stats.Workers,
		store.WorkerStatus{Worker: store.Worker{Role: ConsoleRole, Name: "here:8080", Version: "v2"}, LastSeen: f.now, Alive: true},
		store.WorkerStatus{Worker: store.Worker{Role: ConsoleRole, Name: "gone:8080"}, LastSeen: f.now.Add(-maxLag)})
	report := f.judge()
	wantPrinted(t, report, `^holdfast is ok$`, `^console +here:8080 +up .* v2$`)
	if len(report.Consoles) != 1 {
		t.Errorf("the consoles are %+v", report.Consoles)
	}
}

func TestAWorkerHasItsOwnVersionOrNone(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		_, err := db.Beat(t.Context(), store.Worker{Role: "dedupe", Name: "1", Instance: "new", Version: "v1.2.3"})
		storetest.Must(t, err)
		storetest.Must(t, db.ForgetWorkers(t.Context(), missedFor))
		wantPrinted(t, reportOn(t, db), `^dedupe +1 .* v1\.2\.3$`, `^this command's version is \S`)

		// The first release takes the worker's place, and writes in its own way.
		record := bson.M{"role": "dedupe", "name": "1", "instance": "old"}
		db.Tamper(`REPLACE INTO workers VALUES ('dedupe', '1', 'old', '', 0, '', 0, 0)`, bson.D{{Key: "findAndModify", Value: "workers"}, {Key: "update", Value: record}})
		wantPrinted(t, reportOn(t, db), `^dedupe +1 .* not reported$`)
	})
}

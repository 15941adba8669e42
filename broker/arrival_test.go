package broker_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// Values and commands from two brokers are ordered by these dates. The ledger is where a test can read them most simply.
func TestAMessageIsNotDatedBeforeItWasSent(t *testing.T) {
	const bursts, each = 100, 10 // quick enough for a round to stay open for more
	s := start(t, nil)
	pump := brokertest.Paho(t, s.Addr(), s.authority.Device(t, "7", "pump"), "pump")
	sent := map[string]time.Time{}
	for range bursts {
		for range each {
			topic := fmt.Sprint("forbidden/", len(sent))
			sent[topic] = time.Now()
			_, err := pump.Publish(t.Context(), &paho.Publish{Topic: topic})
			must(t, err)
		}
		time.Sleep(500 * time.Microsecond)
	}
	testenv.Eventually(t, "the drops", func() bool { return len(s.drops()) == len(sent) })
	for _, entry := range s.drops() {
		if early := sent[entry.Topic].Sub(entry.First.UTC()); early > 0 {
			t.Fatalf("%s is dated %v before it was sent", entry.Topic, early)
		}
	}
}

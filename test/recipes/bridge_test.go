//go:build long && unix

package recipes

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

func TestMain(m *testing.M) { site.Main(m) }

func TestLongBridgeCarriesQoS0ThroughABrokersDeath(t *testing.T) {
	const batch = 100
	p := readPage(t)
	s := site.New(t, p.overlay(t, "Tasmota", bridgeSection))
	brokers := s.Start(site.Broker, "a", "b")
	s.StartWorkers("1")
	mosquitto, port := startBridge(t, s, p.block(t, bridgeSection, "upgrade_outgoing_qos"))
	count := func(collection string, filter bson.M) int64 {
		n, err := s.Database.Collection(collection).CountDocuments(t.Context(), filter)
		must(t, err)
		return n
	}
	readings := func() int64 { return count("messages", bson.M{"topic": "1/gateway/telemetry/stock/tele/plug/SENSOR"}) }

	mosquitto.Until("the bridge to report its state", func() bool { return count("messages", bson.M{"body.value": 1}) > 0 })
	publishAtQoS0(t, port, 0, batch)
	mosquitto.Until("the first readings", func() bool { return readings() >= batch })

	// The broker is frozen first, so that it dies with readings in flight. Half of these repeat earlier ones.
	brokers[0].Signal(syscall.SIGSTOP)
	publishAtQoS0(t, port, batch/2, 2*batch)
	brokers[0].Kill()
	mosquitto.Until("the other broker to take over", func() bool { return readings() >= 2*batch })
	s.AwaitDrained()
	if stored, failed := readings(), count("failed", bson.M{}); stored != 2*batch || failed > 0 {
		t.Errorf("of %d readings, %d are stored and %d have failed", 2*batch, stored, failed)
	}
}

// startBridge runs Mosquitto with the page's settings, in which only addresses and paths are replaced.
func startBridge(t *testing.T, s *site.Site, settings string) (_ *process.Process, port string) {
	s.Run("certs", "issue", "gateway", "--tenant", "1", "--role", "stock")
	account, err := user.Current()
	must(t, err)
	port = strconv.Itoa(testenv.FreePort(t))
	settings = strings.NewReplacer(
		"a.example:8883", s.BrokerAddress("a"), "b.example:8883", s.BrokerAddress("b"),
		"/etc/holdfast/ca", filepath.Join(s.Dir.PKI(), "ca"), "/etc/holdfast/gateway", filepath.Join(s.Dir.PKI(), "1", "gateway"),
	).Replace(settings)
	if strings.Contains(settings, ".example") {
		t.Fatalf("the settings name a host that is not the test's:\n%s", settings)
	}
	cmd := exec.Command(testenv.Program(t, "mosquitto"), "-c", "mosquitto.conf")
	cmd.Dir = t.TempDir()
	own := fmt.Sprintf("user %s\nlistener %s 127.0.0.1\nallow_anonymous true\n", account.Username, port)
	must(t, os.WriteFile(filepath.Join(cmd.Dir, "mosquitto.conf"), []byte(own+settings), 0o600))
	return process.Start(t, cmd).Awaits(" running"), port
}

func publishAtQoS0(t *testing.T, port string, from, to int) {
	var lines strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&lines, `{"Time":"2026-03-02T11:%02d:%02d+02:00","ENERGY":{"Power":41}}`+"\n", n/60, n%60)
	}
	cmd := exec.CommandContext(t.Context(), testenv.Program(t, "mosquitto_pub"), "-h", "127.0.0.1", "-p", port, "-t", "tele/plug/SENSOR", "-l")
	cmd.Stdin = strings.NewReader(lines.String())
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, output)
	}
}

//go:build long && unix

package interop

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
)

// bridgeSettings is all that a bridge is told. The rest are Mosquitto's defaults.
const bridgeSettings = `connection holdfast
address %s
bridge_cafile %s
bridge_certfile %s
bridge_keyfile %s
%s
`

func TestLongStockClientsReachTheStore(t *testing.T) {
	t.Parallel()
	holdfast := filepath.Join(t.TempDir(), "holdfast")
	if output, err := exec.Command("go", "build", "-buildvcs=false", "-o", holdfast, "../../cmd/holdfast").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	offset := testenv.PortOffset(t, config.DefaultMQTTPort, config.DefaultMQTTPort+1, config.DefaultAdminPort, config.DefaultAdminPort+1, config.DefaultConsolePort)
	site := stockSite{T: t, holdfast: holdfast, home: t.TempDir(), address: fmt.Sprint("127.0.0.1:", config.DefaultMQTTPort+offset)}
	site.start("up", "--port-offset", strconv.Itoa(offset)).Awaits("holdfast is ready")
	for name, run := range map[string]func(stockSite){
		"out": stockSite.bridgeOut, "out with no mount": stockSite.bridgeWithNoMount, "both": stockSite.bridgeBoth,
		"no echo": stockSite.bridgeWithoutEcho, "a loop": stockSite.bridgeInALoop, "3.1": stockSite.publishAs31,
	} {
		t.Run(name, func(t *testing.T) {
			own := site
			own.T = t
			run(own)
		})
	}
}

// stockSite is a running installation as init writes it. All its clients are of tenant 1.
type stockSite struct {
	*testing.T
	holdfast, home, address string
}

func (s stockSite) start(args ...string) *process.Process {
	cmd := exec.Command(s.holdfast, args...)
	cmd.Dir, cmd.Env = s.home, slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "HOLDFAST_") })
	return process.Start(s, cmd)
}

func (s stockSite) run(args ...string) string { return s.start(args...).Exits(0).Output() }

func (s stockSite) issue(name, role string) *pki.Files {
	s.run("certs", "issue", name, "--tenant", "1", "--role", role)
	return new(pki.FilesOf(filepath.Join(s.home, "holdfast-data", "pki"), pki.Identity{Tenant: "1", Name: name}))
}

// bridge is a Mosquitto that is bridged to the site, and the address of its own listener.
type bridge struct {
	*process.Process
	address string
}

func (s stockSite) startBridge(name, role, settings string) bridge {
	files, port := s.issue(name, role), testenv.FreePort(s)
	account, err := user.Current() // as root, it would change to an account that cannot read the key
	must(s, err)
	text := fmt.Sprintf("user %s\nlistener %d 127.0.0.1\nallow_anonymous true\n", account.Username, port) +
		fmt.Sprintf(bridgeSettings, s.address, files.CA, files.Cert, files.Key, settings)
	cmd := exec.Command(testenv.Program(s, "mosquitto"), "-v", "-c", "mosquitto.conf")
	cmd.Dir = s.TempDir()
	must(s, os.WriteFile(filepath.Join(cmd.Dir, "mosquitto.conf"), []byte(text), 0o600))
	// Its state is the first thing that it publishes once it is in.
	return bridge{process.Start(s, cmd).Awaits("Received PUBACK from local."), fmt.Sprint("127.0.0.1:", port)}
}

// reading has an ID and a time, so that it is stored with or without a read rule.
func reading(id, padding int) string {
	return fmt.Sprintf(`{"i":%d,"c":1790000000,"pad":"%s"}`, id, strings.Repeat("x", padding))
}

func (s stockSite) publish(address string, files *pki.Files, topic, payload string, args ...string) {
	s.Helper()
	sent := startTool(s, "mosquitto_pub", v311, address, files, append([]string{"-q", "1", "-t", topic, "-m", payload}, args...)...)
	equal(s, "the complaints of mosquitto_pub", sent.Exits(0).Output(), "")
}

// awaitStored wants exactly these topics from a client, beside a bridge's state.
func (s stockSite) awaitStored(client string, want ...string) {
	s.Helper()
	var got []string
	testenv.Eventually(s, fmt.Sprint(client, " to have stored ", want), func() bool {
		got = nil
		for line := range strings.Lines(s.run("messages", "--json", "--limit", "1000")) {
			var message row
			if json.Unmarshal([]byte(line), &message) == nil && message.Client == client && !strings.Contains(message.Topic, "$SYS") {
				got = append(got, message.Topic)
			}
		}
		return len(got) >= len(want)
	})
	slices.Sort(got)
	equal(s, "the topics", fmt.Sprint(got), fmt.Sprint(want))
}

func (s stockSite) wantOneConnection(b bridge) {
	s.Helper()
	equal(s, "the bridge's connections", strings.Count(b.Output(), "sending CONNECT"), 1)
}

func (s stockSite) bridgeOut() {
	b := s.startBridge("out", "stock", "topic # out 1")
	s.publish(b.address, nil, "tele/large", reading(1, 70_000))
	for i := range 3 {
		s.publish(b.address, nil, fmt.Sprint("tele/", i), reading(2+i, 0))
	}
	s.awaitStored("out", "1/out/telemetry/stock/tele/0", "1/out/telemetry/stock/tele/1", "1/out/telemetry/stock/tele/2")
	s.wantOneConnection(b)
	var record struct {
		Reason       string
		Acknowledged int
	}
	must(s, json.Unmarshal([]byte(s.run("drops", "--json", "--exact", "--topic", "1/out/telemetry/stock/tele/large")), &record))
	equal(s, "the record of the large one", fmt.Sprint(record), "{packet_too_large 1}")
}

func (s stockSite) bridgeWithNoMount() {
	for name, setting := range map[string]string{"plain": "", "open": "try_private false", "old": "bridge_protocol_version mqttv31"} {
		b := s.startBridge(name, "device", "topic # out 1\n"+setting)
		s.publish(b.address, nil, "1/"+name+"/telemetry", reading(1, 0))
		s.awaitStored(name, "1/"+name+"/telemetry")
		s.wantOneConnection(b)
	}
}

// listenAt prints what goes through a bridge's own listener, up to count messages.
func (s stockSite) listenAt(b bridge, count int) *process.Process {
	b.Awaits("Received SUBACK")
	listener := startTool(s, "mosquitto_sub", v311, b.address, nil, "-i", "listener", "-t", "#", "-q", "1", "-F", "%t", "-C", strconv.Itoa(count), "-W", "30")
	b.Awaits("Sending SUBACK to listener")
	return listener
}

func (s stockSite) bridgeBoth() {
	b := s.startBridge("both", "stock", "topic # both 1")
	listener := s.listenAt(b, 2)
	s.publish(b.address, nil, "tele/first", reading(1, 0))
	s.awaitStored("both", "1/both/telemetry/stock/tele/first")
	s.publish(s.address, s.issue("commander", "application"), "1/both/commands/cmnd/POWER", reading(2, 0))
	equal(s, "what the bridge's clients heard", listener.Exits(0).Output(), "tele/first\ncmnd/POWER\n")
	// The command would have come back before this does.
	s.publish(b.address, nil, "tele/last", reading(3, 0))
	s.awaitStored("both", "1/both/telemetry/stock/tele/first", "1/both/telemetry/stock/tele/last")
	s.wantOneConnection(b)
}

// bridgeWithoutEcho has no mount, so the bridge subscribes to the very topics that it publishes.
func (s stockSite) bridgeWithoutEcho() {
	b := s.startBridge("mirror", "application", "topic 1/mirror/chat/# both 1")
	listener := s.listenAt(b, 2)
	s.publish(b.address, nil, "1/mirror/chat/own", "m")
	b.Until("Holdfast to acknowledge it", func() bool { return strings.Count(b.Output(), "Received PUBACK from local.") == 2 })
	s.publish(s.address, s.issue("partner", "application"), "1/mirror/chat/other", "m")
	equal(s, "what the bridge's clients heard", listener.Exits(0).Output(), "1/mirror/chat/own\n1/mirror/chat/other\n")
}

// bridgeInALoop follows the cure that status prints.
func (s stockSite) bridgeInALoop() {
	b := s.startBridge("looping", "device", "topic # out 1\nrestart_timeout 1")
	s.publish(b.address, nil, "1/looping/telemetry/large", reading(1, 70_000))
	s.publish(b.address, nil, "1/looping/telemetry/small", reading(2, 0))
	status := func() string {
		command := s.start("status")
		command.Wait()
		return command.Output()
	}
	testenv.Eventually(s, "status to name the bridge and the cure", func() bool {
		text := status()
		return strings.Contains(text, "looping of tenant 1") && strings.Contains(text, `"on_refusal: record" in roles.device`)
	})
	file := filepath.Join(s.home, "holdfast-data", "holdfast.yaml")
	before, err := os.ReadFile(file)
	must(s, err)
	reload := func(text string) {
		must(s, os.WriteFile(file, []byte(text), 0o600))
		s.run("reload")
	}
	reload(strings.Replace(string(before), "  device:\n", "  device:\n    on_refusal: record\n", 1))
	s.awaitStored("looping", "1/looping/telemetry/small")
	equal(s, "status names a loop", strings.Contains(status(), "stuck"), false)
	reload(string(before))
}

func (s stockSite) publishAs31() {
	files := s.issue("modem", "stock")
	for qos := range 3 {
		s.publish(s.address, files, fmt.Sprint("tele/", qos), reading(1+qos, 0), "-V", "mqttv31", "-q", strconv.Itoa(qos))
	}
	s.awaitStored("modem", "1/modem/telemetry/stock/tele/0", "1/modem/telemetry/stock/tele/1", "1/modem/telemetry/stock/tele/2")

	// A persistent session gets the command that came while it was away.
	session := []string{"-V", "mqttv31", "-i", "kept", "-c", "-q", "2", "-t", "cmnd/#", "-F", "%t %p", "-W", "30"}
	startTool(s, "mosquitto_sub", v311, s.address, files, append(session, "-C", "1", "-E")...).Exits(0)
	equal(s, "sessions shows MQTT 3.1's subscription", strings.Contains(s.run("sessions", "--json"), "1/modem/commands/cmnd/#"), true)
	s.publish(s.address, s.issue("operator", "application"), "1/modem/commands/cmnd/reset", "now")
	equal(s, "the command", startTool(s, "mosquitto_sub", v311, s.address, files, append(session, "-C", "1")...).Exits(0).Output(), "cmnd/reset now\n")
}

//go:build long && unix

package recovery

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
)

// mosquitto is one of its clients under a name of tenant 1. Unlike the device library, it shows every copy that it gets.
func (f *fixture) mosquitto(program, name, broker string, args ...string) *exec.Cmd {
	host, port, err := net.SplitHostPort(f.BrokerAddress(broker))
	f.must(err)
	own := filepath.Join(f.Dir.PKI(), "1", name)
	return exec.Command(testenv.Program(f.t, program), append(args, "-V", "5", "-q", "1", "-h", host, "-p", port,
		"--cafile", filepath.Join(f.Dir.PKI(), "ca.pem"), "--cert", own+".pem", "--key", own+".key")...)
}

// commandStates gives each command's payload and state, the oldest first.
func (f *fixture) commandStates() string {
	var states []string
	for line := range bytes.Lines(f.Run("commands", "--json")) {
		var c struct {
			Payload []byte
			State   string
		}
		f.must(json.Unmarshal(line, &c))
		states = append(states, fmt.Sprintf("%s %s", c.Payload, c.State))
	}
	return strings.Join(states, ", ")
}

func (f *fixture) awaitCommands(states string) {
	f.t.Helper()
	testenv.Eventually(f.t, "the commands "+states, func() bool { return f.commandStates() == states })
}

func (f *fixture) isOnline(name string) bool {
	return len(f.Run("devices", "--json", "--online", "--search", name)) > 0
}

func TestLongARestoreSendsNoCommandAgain(t *testing.T) {
	onBothStores(t, "commands: {filter: +/+/commands/#}\n", func(t *testing.T, f *fixture) {
		f.Run("certs", "issue", "pump", "--tenant", "1")
		f.Run("certs", "issue", "valve", "--tenant", "1")
		f.Run("certs", "issue", "app", "--tenant", "1", "--role", "application")
		publish := func(broker, payload string) {
			f.must(f.mosquitto("mosquitto_pub", "app", broker, "-t", "1/pump/commands", "-m", payload).Run())
		}
		valve := process.Start(t, f.mosquitto("mosquitto_sub", "valve", "a", "-t", "1/valve/commands/#"))
		f.Run("send", "pump", "--tenant", "1", "one")
		publish("a", "two")
		f.awaitCommands("one pending, two pending")
		testenv.Eventually(t, "valve to be online", func() bool { return f.isOnline("valve") })
		f.shell(0, `holdfast backup "$BACKUPS" --no-keys`)

		pump := process.Start(t, f.mosquitto("mosquitto_sub", "pump", "a", "-t", "1/pump/commands/#"))
		publish("b", "three")
		valve.Stop()
		f.awaitCommands("one delivered, two delivered, three delivered")
		testenv.Eventually(t, "valve to be offline", func() bool { return !f.isOnline("valve") })
		for _, worker := range f.workers {
			worker.Stop()
		}
		publish("a", "four")
		// One broker is read through its admin API, and the other from its folder.
		f.brokers[1].Kill()
		f.destroyDatabase()
		f.says(f.follow("The whole database", 0), "recorded 1 that the store lacked", "commands: 3 are unknown")
		if f.isOnline("valve") {
			t.Error("a device that left after the backup is online")
		}

		f.restart(append(slices.Clone(f.workers), f.brokers[1])...)
		f.Run("send", "pump", "--tenant", "1", "--wait", "--timeout", waitLimit.String(), "five")
		const restored = "one unknown, two unknown, three unknown, four unknown, five delivered"
		f.awaitCommands(restored)
		pump.Awaits("five")
		if got := strings.Fields(pump.Output()); !slices.Equal(got, []string{"one", "two", "three", "five"}) {
			t.Errorf("the device got %q", got)
		}
		f.says(string(f.Run("verify")), "and 3 commands")

		// A store that comes from the database's own snapshot is not loaded, and is as doubtful once the operator says so.
		f.Run("send", "absent", "--tenant", "1", "six")
		f.says(f.shell(0, `holdfast backup "$BACKUPS/rest" --no-keys --no-store && holdfast restore "$BACKUPS/rest" --no-keys`), "left as they are, with 1 pending")
		f.awaitCommands(restored + ", six pending")
		f.shell(0, `holdfast restore "$BACKUPS/rest" --only store`)
		f.awaitCommands(restored + ", six unknown")
	})
}

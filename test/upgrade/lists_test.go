//go:build long && unix

package upgrade

import (
	"regexp"
	"strings"

	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
)

// listBesideOldBrokers has the new commands search, page and disconnect on brokers that know none of that.
func listBesideOldBrokers(f *fixture) {
	f.Use(f.next.holdfast)
	for _, client := range [][2]string{{"left", "twin"}, {"right", "twin"}, {"Boiler", "dev-042"}} {
		certificate := f.Certificate(pki.Identity{Tenant: "1", Name: client[0], Role: "application"})
		connected := brokertest.Paho(f.t, f.BrokerAddress("a"), certificate, client[1])
		_, err := connected.Subscribe(f.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "1/+/events/#"}}})
		must(f.t, err)
		_, err = connected.Publish(f.t.Context(), &paho.Publish{Topic: "1/nobody/listens", QoS: 1})
		must(f.t, err)
	}
	// A text with a leading "!" must be absent.
	says := func(command string, texts ...string) string {
		f.t.Helper()
		output, _ := f.Shell("holdfast " + command).CombinedOutput() // the texts tell a refusal from a success
		for _, text := range texts {
			text, isAbsent := strings.CutPrefix(text, "!")
			if strings.Contains(string(output), text) == isAbsent {
				f.t.Errorf("holdfast %s is wrong about %q:\n%s", command, text, output)
			}
		}
		return string(output)
	}
	next := func(output string) string { return " " + regexp.MustCompile(`--cursor \S+`).FindString(output) }

	says("sessions --search BOIL", "dev-042", "!twin")
	says("channels --search 042", "dev-042", "!twin", "not by name")
	for _, list := range []string{"sessions", "drops", "conformance"} {
		says(list+next(says(list+" --limit 1", "dev-042", "!twin")), "twin", "!dev-042", "broker a does not remember the order")
	}
	says("seek telemetry --route telemetry --to 0", "an offset belongs to one broker")
	says("sessions disconnect twin --name left", "upgrade it")
	says("sessions disconnect dev-042", "Boiler")
	says("sessions", "left", "right", "!Boiler")
}

//go:build long

package console

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
	"github.com/fxamacker/cbor/v2"
	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

const (
	// markup is legal in a topic, a client ID, a user name and a certificate.
	markup = `<img src=x onerror="window.executed=1">'&amp;`
	// hostileID would also run backwards, and break out of a query string.
	hostileID, hostileShown = markup + "\u202e?a=%zz&b#", markup + `\u{202e}?a=%zz&b#`
	tracedID                = "0190f5a2-7c1e-7d3a-9b4f-2e6c8a1d5f70"
)

func TestMain(m *testing.M) { site.Main(m) }

// fixture is a running installation with its console open in a browser.
type fixture struct {
	*site.Site
	*browser
	link string
}

var linkPattern = regexp.MustCompile(`(http://\S+)(/login\?token=\S+)`)

// newFixture starts without commands.
func newFixture(t *testing.T) fixture {
	s := site.NewWithoutDatabase(t, "commands: null")
	link := linkPattern.FindStringSubmatch(s.Up().Awaits("Try this").Output())
	if link == nil {
		t.Fatal("up printed no link")
	}
	return fixture{s, newBrowser(t, link[1]), link[2]}
}

func (f fixture) connect(broker, name, role, clientID string) *paho.Client {
	return brokertest.Paho(f.t, f.BrokerAddress(broker), f.Certificate(pki.Identity{Tenant: "1", Name: name, Role: role}), clientID)
}

// connectAs connects a device of another tenant.
func (f fixture) connectAs(tenant, name string) *paho.Client {
	return brokertest.Paho(f.t, f.BrokerAddress("a"), f.Certificate(pki.Identity{Tenant: tenant, Name: name, Role: "device"}), name)
}

// send publishes a reading. A refusal is what some of the data is there for.
func (f fixture) send(client *paho.Client, topic, id string, fields map[string]any) {
	fields["c"] = cbor.Tag{Number: 1, Content: 1_790_000_000}
	// A copy must have its keys in the same order.
	sorted, _ := cbor.CoreDetEncOptions().EncMode()
	payload, err := sorted.Marshal(fields)
	if err != nil {
		f.t.Fatal(err)
	}
	properties := &paho.PublishProperties{User: paho.UserProperties{{Key: "i", Value: id}}}
	if fields[markup] != nil {
		properties.User.Add(markup, markup)
	}
	if answer, err := client.Publish(f.t.Context(), &paho.Publish{Topic: topic, QoS: 1, Payload: payload, Properties: properties}); answer == nil {
		f.t.Fatal(err)
	}
}

func newID() string { return uuid.Must(uuid.NewV7()).String() }

// populate leaves 5 messages, 1 duplicate, 2 failures, and 46 drops in 16 entries.
func (f fixture) populate() {
	boiler, hostile := f.connect("a", "boiler-7", "device", "boiler-7"), f.connect("b", markup, "device", hostileID)
	billing := f.connect("a", "billing", "application", "billing")
	for _, client := range []*paho.Client{boiler, f.connect("b", "boiler-7", "device", "boiler-7")} {
		f.send(client, "1/boiler-7/telemetry/state", tracedID, map[string]any{"burner": "on"})
	}
	for i := range 3 {
		f.send(boiler, "1/boiler-7/telemetry/water", newID(), map[string]any{"celsius": 61.5 + float64(i), "bar": 1.8})
	}
	f.send(hostile, "1/"+markup+"/telemetry/"+strings.Repeat("long", 60), newID(),
		map[string]any{markup: "</pre><script>window.executed=1</script>", "counter": uint64(9007199254740993), "list": []any{1, map[string]any{}, `a\",":`}})
	f.send(hostile, "1/"+markup+"/telemetry", markup, map[string]any{})
	if _, err := boiler.Publish(f.t.Context(), &paho.Publish{Topic: "1/boiler-7/telemetry/raw", QoS: 1, Payload: []byte("\x1b[2J" + markup)}); err != nil {
		f.t.Fatal(err)
	}
	for i := range 12 {
		f.send(billing, fmt.Sprintf("1/meter-%02d/commands/read", i), newID(), map[string]any{})
	}
	for range 25 {
		f.send(boiler, "1/boiler-7/telemtry/water", newID(), map[string]any{})
	}
	for _, topic := range []string{"2/" + markup, "1/boiler-7/telemtry/water", "2/" + strings.Repeat("long", 60)} {
		for range 3 {
			f.send(hostile, topic, newID(), map[string]any{})
		}
	}
	if _, err := billing.Subscribe(f.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "$share/" + markup + "/1/+/telemetry/#"}}}); err != nil {
		f.t.Fatal(err)
	}
	testenv.Eventually(f.t, "the messages to be stored", func() bool {
		store := f.Status().Store
		return store.Messages == 5 && store.Duplicates == 1 && store.Failed == 2
	})
}

// flow sends readings until the overview shows that some were stored in the last moment.
func (f fixture) flow() {
	meter, shown := f.connect("a", "meter", "device", "meter"), `document.querySelectorAll('.flow.moving').length === 5 && document.querySelector('polyline') !== null`
	for deadline := time.Now().Add(waitLimit); !f.holds(shown); {
		f.send(meter, "1/meter/telemetry", newID(), map[string]any{})
		if time.Now().After(deadline) {
			f.t.Fatal("the overview shows no rates")
		}
	}
}

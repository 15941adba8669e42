//go:build long

package console

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/process"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

func (f fixture) subscribeToTelemetry(client *paho.Client) {
	if _, err := client.Subscribe(f.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "1/+/telemetry/#", QoS: 1}}}); err != nil {
		f.t.Fatal(err)
	}
}

func TestLongTheBrokersListsGoOnAndAreSearched(t *testing.T) {
	f := newFixture(t)
	for i := range 55 {
		reader := f.connect("a", fmt.Sprintf("reader-%02d", i), "application", fmt.Sprintf("app-%03d", i))
		f.subscribeToTelemetry(reader)
		f.send(reader, fmt.Sprint("2/forbidden/", i), newID(), map[string]any{})
	}
	f.open(f.link)
	f.open("/sessions?tenant=1", "55 sessions", "55 applications can miss messages", "1–50 of 55")
	f.inspect("sessions-many")
	f.connect("a", "reader-00", "application", "app-000")
	f.press("Next", "")
	f.sees("51–55 of 55", "app-000")
	f.enter("[name=search]", "APP-042\r")
	f.sees("1 session", "reader-42")
	f.press("Show only these", "")
	f.isAt("/sessions?tenant=1&search=APP-042&warned=true")

	f.open("/channels", "route—a", "route—b")
	f.press("Next", "")
	f.sees("app-054")
	f.enter("[name=search]", "READER-07\r")
	f.sees("app-007")
	f.lacks("app-054")
	f.inspect("channels-search")

	for _, page := range [][2]string{{"/traffic", "reader-01"}, {"/drops", "app-000"}} {
		f.open(page[0])
		f.lacks(page[1])
		f.press("Next", "")
		f.sees("51–55", page[1])
		f.inspect(page[0][1:] + "-next")
	}

	f.open("/analytics")
	f.enter("#top-client input", "APP-042\r")
	f.sees("1 of 1 shown")
	f.keys(kb.Escape)
	f.lacks("1 of 1 shown")
}

func TestLongAnActionDoesWhatItsDialogSays(t *testing.T) {
	f := newFixture(t)
	left, right := f.connect("a", "left", "application", "twin"), f.connect("a", "right", "application", "twin")
	f.subscribeToTelemetry(left)
	f.subscribeToTelemetry(right)
	f.open(f.link)
	f.open("/channels")
	f.press("Seek…", "twinleft")
	f.sees("the client twin, signed in as left, of tenant 1")
	f.keys("floor\r")
	f.sees("The position has moved.")

	f.open("/sessions?search=twin")
	f.press("Details", "twinleft")
	f.press("Disconnect…", "")
	f.sees("twin, signed in as left, of tenant 1")
	f.inspect("sessions-disconnect")
	f.press("Disconnect", "")
	f.sees("1 connection ended")
	f.press("Done", "")
	f.lacks("twinleft")
	f.sees("twinright")

	f.provokes(http.StatusNotFound)
	f.press("Details", "twinright")
	f.press("Disconnect…", "")
	if err := right.Disconnect(&paho.Disconnect{}); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the client to leave", func() bool { return len(f.Run("sessions", "--search", "twin")) == 0 })
	f.press("Disconnect", "")
	f.sees("the client may have left")

	f.connectPersistently("sleeper")
	f.open("/sessions?search=sleeper")
	f.press("Details", "sleeper")
	f.press("Disconnect…", "")
	f.Run("sessions", "disconnect", "sleeper")
	f.press("Disconnect", "")
	f.sees("No connection was ended")
	f.until(`!document.querySelector('dialog .notice.good')`)
}

// connectPersistently connects a device whose session outlasts its connection.
func (f fixture) connectPersistently(name string) {
	conn, err := tls.Dial("tcp", f.BrokerAddress("a"), f.Certificate(pki.Identity{Tenant: "1", Name: name, Role: "device"}))
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(func() { _ = conn.Close() }) // the broker may have closed it
	client := paho.NewClient(paho.ClientConfig{Conn: packets.NewThreadSafeConn(conn)})
	if _, err := client.Connect(f.t.Context(), &paho.Connect{ClientID: name, Properties: &paho.ConnectProperties{SessionExpiryInterval: new(uint32(600))}}); err != nil {
		f.t.Fatal(err)
	}
}

func TestLongDropsAndSeeksSayWhatIsSo(t *testing.T) {
	// With no ingest, the route has records to give up.
	s := site.NewWithoutDatabase(t, "")
	s.Start(site.Broker, "a", "b")
	s.AwaitReady()
	link := linkPattern.FindStringSubmatch(process.Start(t, exec.Command(site.Program(t), "console", "--dir", string(s.Dir))).Awaits("token=").Output())
	f := fixture{s, newBrowser(t, link[1]), link[2]}
	pump := f.connect("a", "pump", "device", strings.Repeat("é", 63)+"x€ and more")
	f.send(pump, "1/pump/telemetry", newID(), map[string]any{})
	f.send(pump, "2/forbidden", newID(), map[string]any{})
	first := time.Now()
	f.open(f.link)
	f.open("/drops")
	f.press("Session", "")
	f.sees("1 session", "connected")
	f.press("Details", "")
	f.press("Its drops", "")
	f.sees("1 drop in 1 entry")

	f.provokes(http.StatusConflict)
	f.provokes(http.StatusBadRequest)
	f.open("/channels")
	f.press("Seek…", "telemetryroute—a")
	f.keys("end\r")
	f.sees("tick “Allow a move forward”")
	f.enter("[name=broker]", "E")
	f.enter("[name=to]", "1\r")
	f.sees("An offset belongs to one broker", "under “On”")
	f.inspect("channels-offset")
	f.enter("[name=to]", "end\r")
	f.sees("moved only on broker b", "tick “Allow a move forward”")
	f.until(`!document.querySelector('dialog .notice.good')`)

	testenv.Eventually(t, "a pause between the drops", func() bool { return time.Since(first) > time.Second })
	since := time.Now().UTC().Format(time.RFC3339Nano)
	f.send(pump, "2/forbidden", newID(), map[string]any{})
	f.open("/analytics", "Total dropped2")
	f.open("/analytics?since="+since, "Total dropped1since")
}

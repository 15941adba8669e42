//go:build long

package console

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// oddName is as hostile as a device's name can be.
const oddName = markup + "?a=%zz&b"

func devicePage(name string) string { return "/device?tenant=1&name=" + url.QueryEscape(name) }

// The steps share one browser and build on each other.
func TestLongDevicesAndCommands(t *testing.T) {
	f := newFixture(t)
	f.open(f.link)
	f.commandsOff()
	f.deviceList(f.fleet())
	f.commandFromTheForm()
	f.commandForAnAbsentDevice()
	f.searchThatRanOut()
	f.commandList()
	f.otherPagesWithCommands()
	f.devicesForAViewer()
}

func (f fixture) commandsOff() {
	f.provokes(http.StatusConflict)
	f.open(devicePage("pump"), "Commands are off", "It has sent nothing to chart", "No stored message is from this device")
	f.lacks("Send a command…")
	for _, path := range []string{"/commands", "/devices"} {
		f.open(path, "Commands are off", "commands: {filter:", "holdfast reload")
		f.lacks("Send a command…")
	}
	f.inspect("devices-off")
	f.Reconfigure("commands: {filter: +/+/commands/#}\nroles: {device: {expect: 1h}}")
	f.Run("reload")
	f.open("/devices", "No device has connected yet")
	f.open("/commands", "No commands yet", "Send a command…")
}

// fleet connects five devices, and returns one of them.
func (f fixture) fleet() *paho.Client {
	for i := range 3 {
		name := fmt.Sprint("meter-", i)
		f.connect("a", name, "device", name)
	}
	odd := f.connect("b", oddName, "device", hostileID)
	f.send(odd, "1/"+oddName+"/telemetry/"+strings.Repeat("long", 30), newID(), map[string]any{"celsius": 61.5})
	f.send(odd, "2/"+markup, newID(), map[string]any{})
	return f.connect("b", "boiler-7", "device", "boiler-7")
}

// refreshUntil loads the page again until it has the text.
func (f fixture) refreshUntil(text string) {
	f.t.Helper()
	testenv.Eventually(f.t, "the page to show "+text, func() bool {
		f.press("Refresh", "")
		f.until("true")
		return f.holds("document.body.textContent.includes(" + quote(text) + ")")
	})
}

func (f fixture) deviceList(boiler *paho.Client) {
	f.press("Devices", "")
	f.refreshUntil("5 devices")
	if err := boiler.Disconnect(&paho.Disconnect{}); err != nil {
		f.t.Fatal(err)
	}
	f.refreshUntil("boiler-71deviceoffline")
	f.inspect("devices")
	f.enter("[name=online]", "Of")
	f.isAt("/devices?online=false")
	f.sees("1 device", "boiler-7")

	f.open("/devices?limit=3", "1–3 of 5")
	f.press("Next", "")
	f.sees("4–5 of 5", "meter-2")
	f.lacks("boiler-7")
	f.enter("[name=search]", "ONERROR\r")
	f.isAt("/devices?limit=3&search=ONERROR")
	f.press(oddName, "")
	f.until(`document.activeElement.textContent === ` + quote(oddName) + ` && document.querySelector('.menu [aria-current]').textContent === 'Devices'`)
	f.refreshUntil(`"celsius":61.5`)
	f.sees("Stateonline", "Brokerb", "Certificate expires", hostileShown+oddName+"1device", "2/"+markup, "1 drop in 1 entry", "It has no commands")
}

// commandFromTheForm starts on the odd device's page.
func (f fixture) commandFromTheForm() {
	device, received := f.connect("a", oddName, "device", "listener"), make(chan *paho.Publish, 8)
	device.AddOnPublishReceived(func(r paho.PublishReceived) (bool, error) {
		received <- r.Packet
		return true, nil
	})
	if _, err := device.Subscribe(f.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "1/" + oddName + "/commands/#", QoS: 1}}}); err != nil {
		f.t.Fatal(err)
	}
	f.provokes(http.StatusBadRequest)
	f.press("Send a command…", "")
	// Enter in a field sends nothing, or the device would get this command first.
	f.keys("half\r/#\t" + markup + "\ré")
	f.press("Key, QoS and properties", "")
	f.enter("[name=responseTopic]", "1/app/answers\tcall-é\tunit="+markup)
	f.press("Send", "")
	f.sees("is no topic")
	f.inspect("device-send")
	id := run(f.browser, chromedp.Evaluate[string](`document.querySelector('dialog [name=id]').value`))
	f.enter("[name=topic]", "valve")
	f.press("Send", "")
	f.sees("The command is stored", id)
	select {
	case got := <-received:
		sent := got.Properties
		if got.Topic != "1/"+oddName+"/commands/valve" || string(got.Payload) != markup+"\né" || got.QoS != 1 ||
			sent.ResponseTopic != "1/app/answers" || string(sent.CorrelationData) != "call-é" || sent.User.Get("unit") != markup || sent.User.Get("i") != id {
			f.t.Errorf("the device got %v", got)
		}
	case <-time.After(waitLimit):
		f.t.Fatal("the device got no command")
	}
	f.press("Done", "")
	f.sees("delivered", "listener")
	f.inspect("device")
	f.press("Details", id)
	f.sees("It is delivered", "(link), by http", "accepted", "sent", markup+"\né")
	f.lacks("Cancel…")
	f.inspect("command-details")
	f.press("Trace", "")
	f.sees("It is delivered", oddName)
	f.lacks("Not found")
	f.inspect("trace-command")
}

func (f fixture) commandForAnAbsentDevice() {
	f.provokes(http.StatusNotFound)
	f.open("/commands")
	f.press("Send a command…", "")
	f.keys("1\tghost\tfirst\t/wA=\tB")
	f.press("Send", "")
	f.sees("The command is stored", "has never connected")
	f.inspect("commands-sent")
	f.press("Done", "")
	f.press("ghost", "")
	f.sees("This name has never connected", "No broker has a session", "No stored message is from this device", "2 B, not readable")

	// The page follows a command that comes by another way.
	billing := f.connect("b", "billing", "application", "billing")
	if _, err := billing.Publish(f.t.Context(), &paho.Publish{Topic: "1/ghost/commands/\u202e" + markup, QoS: 1, Payload: []byte("\x1b[2J" + markup)}); err != nil {
		f.t.Fatal(err)
	}
	f.sees(`1/ghost/commands/\u{202e}` + markup)
	f.inspect("device-absent")
	f.press("Cancel…", "commands/first")
	f.keys(kb.Escape)
	f.until(`document.activeElement.textContent === 'Cancel…'`)
	f.keys("\r")
	f.sees("This cancels one command", "commands/first")
	f.inspect("command-cancel")
	f.press("Cancel the command", "")
	f.sees("The device will not get it")
	f.press("Done", "")
	f.sees("Cancelled by (link)")
}

// searchThatRanOut changes the answer, since no store of a test is large enough to use up a search's time.
func (f fixture) searchThatRanOut() {
	f.evaluate(`const ask = fetch; window.fetch = async (url, options) => {
		const response = await ask(url, options);
		return url.includes('device/messages') ? Response.json({ ...await response.json(), since: '2026-03-01T12:00:00Z', problems: ['the search ran out of time'] }) : response;
	}`)
	f.press("Refresh", "")
	f.sees("only the messages stored since 2026-03-01 12:00:00 UTC", "There may be others")
	f.lacks("No stored message")
}

func (f fixture) commandList() {
	f.press("Commands", "")
	f.sees("delivered", "cancelled", "pending")
	f.inspect("commands")
	f.enter("[name=state]", "P")
	f.isAt("/commands?state=pending")
	f.until(`document.querySelectorAll('tbody tr').length === 1`)
	f.press("Details", "")
	f.sees("It waits for its device", "billing, by mqtt", "1b 5b 32 4a", "Cancel…")
	f.inspect("command-pending")
}

func (f fixture) otherPagesWithCommands() {
	f.open("/", "Everything is running", "_commands", "_presence", "dispatch", "Devices online4of 5", "Pending commands1")
	f.inspect("overview-commands")
	f.open("/channels", "_commands", "_presence", "Built in")
	f.inspect("channels-commands")
	f.press("Seek…", "Built in: it carries the commands")
	f.sees("never reaches its device")
	f.open("/audit")
	f.press("Run an audit", "")
	f.sees("The books balance", "Published commands", "b_commands11")
	f.inspect("audit-commands")
}

func (f fixture) devicesForAViewer() {
	f.open("/credentials")
	f.press("Add…", "")
	f.keys("vera\tsystem\t\tv")
	f.enter("[name=password]", "vera's password\r")
	f.press("Done", "")
	f.logOutWhileThePageLoads()
	f.enter("[name=userName]", "vera\tvera's password\r")
	f.sees("vera · viewer")
	for _, path := range []string{"/commands", devicePage("ghost")} {
		f.open(path, "pending")
		f.press("Details", "pending")
		f.sees("It waits for its device")
		f.until(`![...document.querySelectorAll('button')].some((button) => button.textContent.endsWith('…'))`)
	}
}

// logOutWhileThePageLoads refreshes the page once the session has ended, and before the page has heard of that.
// A request from it would be refused, and the browser would complain.
func (f fixture) logOutWhileThePageLoads() {
	f.evaluate(`const ask = fetch; window.fetch = async (url, options) => {
		const response = await ask(url, options);
		if (url.endsWith('/logout')) await Promise.all([...document.querySelectorAll('.region')].map((region) => region.reload()));
		return response;
	}`)
	f.press("Log out", "")
	f.sees("No password?")
	f.lacks("Your session has ended")
}

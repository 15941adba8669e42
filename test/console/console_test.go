//go:build long

package console

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// The steps share one browser and build on each other.
func TestLongEveryPage(t *testing.T) {
	f := newFixture(t)
	f.logInByLink()
	f.emptyStates()
	f.populate()
	f.shares()
	f.drops()
	f.analytics()
	f.messages()
	f.traceAndAudit()
	f.loss()
	f.sessions()
	f.channels()
	password := f.credentials()
	f.open("/traffic", "Median size", "qos_below_2", hostileShown)
	f.inspect("traffic")
	f.open("/", "Everything is running", "2 entries")
	f.flow()
	f.inspect("overview")
	f.ratesWhilePruning()
	f.proposalAndDismissal()
	f.processors()
	f.viewer(password)
	f.ownPassword()
}

func (f fixture) logInByLink() {
	f.open("/drops", "Log in")
	f.inspect("login")
	f.open(f.link, "Everything is running")
	for _, entry := range run(f.browser, chromedp.NavigationEntries()).Entries {
		if strings.Contains(entry.URL, "token") || strings.Contains(entry.URL, "key=") {
			f.t.Errorf("the history has %s", entry.URL)
		}
	}
	f.until(`document.cookie === ''`)
}

func (f fixture) emptyStates() {
	f.sees("No message has been stored yet")
	f.inspect("empty-overview")
	for _, page := range [][2]string{
		{"Drops", "Nothing has been dropped"}, {"Analytics", "Nothing has been dropped"}, {"Traffic", "No client has strayed"},
		{"Messages", "Nothing is stored yet"}, {"Failed", "Nothing has failed"}, {"Trace", "Give its ID"},
		{"Audit", "no audit yet"}, {"Processors", "No processor group has made itself known"}, {"Credentials", "No credentials yet"},
	} {
		f.press(page[0], "")
		f.sees(page[1])
		f.until(`document.activeElement.matches('h1') && document.title.startsWith(` + quote(page[0]) + `)`)
	}
	f.inspect("empty-credentials")
}

func (f fixture) drops() {
	f.open("/drops", "46 drops in 16 entries", hostileShown, "2/"+markup)
	f.inspect("drops")
	f.press("Filter by topic, client, reason and more", "")
	f.press("No subscribers", "")
	f.isAt("/drops?reason=no_subscribers")
	f.sees("12 drops in 12 entries")
	f.press("Invert", "")
	f.sees("34 drops in 4 entries")
	f.press("All", "")
	f.sees("46 drops in 16 entries")
	run(f.browser, chromedp.Evaluate[chromedp.Void]("history.go(-2)"))
	f.sees("12 drops in 12 entries")
	f.until(`document.querySelectorAll('[name=reason]:checked').length === 1`)
	f.inspect("drops-filter")

	f.open("/drops?topic=TELEMTRY", "28 drops in 2 entries")
	f.enter("[name=topicMatch]", "E")
	f.sees("No drop matches", "in the same case")

	f.provokes(http.StatusBadRequest)
	f.enter("[name=since]", markup+"\r")
	f.sees("The filter since:")

	f.open("/drops")
	f.press("Details", "2/"+markup)
	f.sees("3 drops", "Compare the topic with the role's", "Certificate name"+markup)
	f.inspect("drops-details")
	f.keys(kb.Escape)
	f.until(`document.activeElement.textContent === 'Details'`)
	f.keys("\r")
	f.press(hostileShown, "")
	f.sees("Total dropped9")
	f.press("List of drops", "")
	f.sees("9 drops in 3 entries")
	f.press("Session", "")
	f.sees("Sessions", "connected", hostileShown)
	f.open("/sessions?client=gone", "This client has no session")
}

func (f fixture) analytics() {
	f.open("/drops")
	f.enter("[name=since]", "1h\r")
	f.isAt("/drops?since=1h")
	f.enter("main .heading a", "\r")
	f.isAt("/analytics?since=1h")
	f.sees("Total dropped46", "73.9%", "10 of 15 shown, with 41 drops", "3 of 3 shown, with 46 drops")
	f.inspect("analytics")
	f.press("Next", "Top topics")
	f.sees("11–15 of 15")
	f.enter("#top-client th button", "\r")
	f.isAt("/analytics?since=1h&topic.offset=10&client.sort=value&client.order=asc")
	f.until(`document.querySelector('#top-client td a').textContent === ` + quote(hostileShown) + ` && document.activeElement.matches('th[aria-sort=ascending] *')`)
	f.enter("#top-topic input", "TELEMTRY\r")
	f.sees("1 of 1 shown, with 28 drops", "3 of 3 shown")
	f.press("1/boiler-7/telemtry/water", "Top topics")
	f.isAt("/drops?since=1h&topic=" + url.QueryEscape("1/boiler-7/telemtry/water") + "&topicMatch=exact")
	f.sees("28 drops in 2 entries")
}

func (f fixture) messages() {
	f.open("/messages", `"celsius":63.5`, tracedID)
	f.inspect("messages")
	f.press("Details", markup)
	f.sees(`"counter": 9007199254740993`, "<script>window.executed=1</script>", "    {},\n    "+`"a\\\",\":"`, "2026-09-21 14:13:20 UTC")
	f.inspect("messages-details")

	f.open("/failed", "Bad ID", "telemetry/raw")
	f.inspect("failed")
	f.press("Details", "telemetry/raw")
	f.sees("It cannot be decoded", "1b 5b 32 4a")
	f.inspect("failed-details")
	f.press("Retry…", "")
	f.press("Retry", "")
	f.sees("0 stored, 0 already stored, 1 failed again")
	f.press("Done", "")
	f.press("Retry all…", "")
	f.press("Retry", "")
	f.sees("2 failed again")
}

func (f fixture) proposalAndDismissal() {
	meter := f.connect("a", "meter-1", "device", "meter-1")
	if _, err := meter.Publish(f.t.Context(), &paho.Publish{Topic: "1/meter-1/telemetry/kwh", QoS: 1, Payload: []byte(`{"msgId":"a1","ts":1790000000}`)}); err != nil {
		f.t.Fatal(err)
	}
	testenv.Eventually(f.t, "the reading to fail", func() bool { return strings.Contains(string(f.Run("failed")), "telemetry/kwh") })
	f.open("/failed", "telemetry/kwh")
	f.press("Details", "telemetry/kwh")
	f.sees("a read rule tells Holdfast", `- {match: "1/meter-1/telemetry/kwh", id: /msgId, created: /ts`)
	f.inspect("failed-proposal")
	f.press("Dismiss…", "")
	f.press("Dismiss", "")
	f.sees("1 dismissed")
	f.press("Done", "")
	if listed := string(f.Run("failed", "--dismissed")); !strings.Contains(listed, "(link)") || !strings.Contains(listed, "telemetry/kwh") {
		f.t.Errorf("the dismissals are %s", listed)
	}
}

func (f fixture) traceAndAudit() {
	f.open("/")
	f.keys("/")
	f.until(`document.activeElement.matches('.finder input')`)
	f.enter(".finder input", strings.ToUpper(tracedID)+"\r")
	f.sees("Which tenant sent it?")
	f.keys("1\r")
	f.sees("It is stored.", "2 copies", "duplicate")
	f.inspect("trace")
	f.enter(".finder input", "12345\r")
	f.sees("Not found for tenant 1", "at any time")

	f.press("Audit", "")
	f.press("Run an audit", "")
	f.sees("The books balance", "Total8512")
	f.inspect("audit")
}

func (f fixture) sessions() {
	f.open("/sessions", "not persistent", "misses what is published while it is away", hostileShown)
	f.inspect("sessions")
	f.press("Details", hostileShown)
	f.inspect("sessions-details")
	f.until(`new URL(document.querySelector('dialog a').href).searchParams.get('tenant') === '1'`)
	f.press("Disconnect…", "")
	f.press("Disconnect", "")
	f.sees("1 connection ended")
	f.press("Done", "")
	f.lacks(hostileShown)
	f.until(`document.activeElement.closest('main')`)
}

func (f fixture) channels() {
	f.open("/channels", "telemetry", markup)
	f.inspect("channels")
	f.provokes(http.StatusConflict)
	f.press("Seek…", "route—b")
	f.keys("soon\r")
	f.until(`document.querySelector('dialog [role=alert]')`)
	f.inspect("channels-seek")
	f.enter("[name=to]", "floor\r")
	f.sees("The position has moved", "Discardedb300")
}

// credentials returns the password of a new viewer.
func (f fixture) credentials() string {
	f.Run("certs", "issue", "stolen", "--tenant", "1")
	f.Run("certs", "revoke", "stolen", "--tenant", "1")
	f.open("/credentials", "Revoked certificates", "stolen")
	f.press("Add…", "")
	f.keys(markup + "\tsystem\t\tv")
	f.inspect("credentials-add")
	f.press("Add", "")
	f.sees("Copy it now")
	password := run(f.browser, chromedp.Evaluate[string](`document.querySelector('[name=generated]').value`))
	f.press("Done", "")
	f.press("Change…", markup)
	f.enter("[name=expires]", "2100-01-31\r")
	f.press("Done", "")
	f.sees("viewer", "2100-01-31 00:00:00")
	f.inspect("credentials")
	return password
}

func (f fixture) viewer(password string) {
	f.press("Log out", "")
	f.sees("No password?")
	f.open(f.link, "That link was used already")
	f.provokes(http.StatusUnauthorized)
	f.keys(markup + "\twrong\r")
	f.sees("the password is wrong")
	f.enter("[name=password]", password+"\r")
	f.sees(markup + " · viewer")
	for _, page := range []string{"Credentials", "Channels", "Failed", "Processors", "Sessions"} {
		f.press(page, "")
		f.until(`document.querySelector('tbody tr')`)
		if page == "Processors" {
			f.press("Details", "")
			f.until(`document.querySelector('dialog') && !document.querySelector('dialog .actions')`)
			f.keys(kb.Escape)
		}
		if page == "Sessions" {
			f.press("Details", "")
		}
		f.until(`![...document.querySelectorAll('button')].some((button) => button.textContent.endsWith('…'))`)
	}
	f.open("/", "Everything is running")
	f.Run("credentials", "remove", markup)
	f.sees("Your session has ended")
}

func TestLongPagesDuringAnOutage(t *testing.T) {
	s := site.NewWithoutDatabase(t, `store: {url: "mongodb://`+brokertest.FreeAddress(t)+`/holdfast?serverSelectionTimeoutMS=200"}`)
	s.Start(site.Broker, "a")
	s.StartConsole()
	s.AwaitReady()
	link := linkPattern.FindStringSubmatch(string(s.Run("console", "link")))
	f := fixture{s, newBrowser(t, link[1]), link[2]}
	boiler := f.connect("a", "boiler-7", "device", "boiler-7")
	f.send(boiler, "1/boiler-7/telemetry", tracedID, map[string]any{})
	f.send(boiler, "2/other", newID(), map[string]any{})

	f.open(f.link, "Degraded", "The database is not usable", "Broker b: no answer", "1 waiting")
	f.inspect("outage-overview")
	f.open("/drops", "Broker b did not answer", "1 drop in 1 entry")
	f.inspect("outage-drops")
	for _, page := range []string{"/analytics", "/traffic", "/sessions", "/channels", "/credentials"} {
		f.open(page, "Broker b")
	}
	f.open("/trace?tenant=1&id="+tracedID, "Broker b", "1 copy")
	f.inspect("outage-trace")
	f.provokes(http.StatusServiceUnavailable)
	f.open("/messages", "The database did not answer")
	f.open("/failed", "The database did not answer")
	f.open("/processors", "The database did not answer")
}

//go:build long

package console

import (
	"net/http"
	"net/url"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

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
	f.until(`/^\?since=1h&topic.cursor=[\w-]+&client.sort=value&client.order=asc$/.test(location.search)`)
	f.until(`document.querySelector('#top-client td a').textContent === ` + quote(hostileShown) + ` && document.activeElement.matches('th[aria-sort=ascending] *')`)
	f.enter("#top-topic input", "TELEMTRY\r")
	f.sees("1 of 1 shown, with 28 drops", "3 of 3 shown")
	f.keys(kb.Escape)
	f.sees("10 of 15 shown")
	f.press("1/boiler-7/telemtry/water", "Top topics")
	f.isAt("/drops?since=1h&topic=" + url.QueryEscape("1/boiler-7/telemtry/water") + "&topicMatch=exact")
	f.sees("28 drops in 2 entries")
}

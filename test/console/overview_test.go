//go:build long

package console

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestLongOverview(t *testing.T) {
	f := newFixture(t)
	f.open(f.link)
	f.overview()
}

// overview works on either store, for an administrator, while no client is connected and all is running. It leaves an entry in failed.
func (f fixture) overview() {
	f.overviewWithoutClients()
	f.ratesWithoutABrowser()
	f.consoleInTheStatus()
	f.overviewWithFailures()
	f.overviewOfALargeOldSite()
}

func (f fixture) overviewWithoutClients() {
	report := f.Status()
	f.open("/", "Everything is running", "Clients0 connected", "Console "+report.Version)
	f.until(`[...document.querySelectorAll('td[data-label=Version]')].filter((cell) => cell.textContent === ` + quote(report.Version) + `).length >= 5`)
}

func (f fixture) ratesWithoutABrowser() {
	f.open("/credentials")
	meter := f.connect("a", "rates-meter", "device", "rates-meter")
	f.evaluate(`window.api = await import('/assets/lib/api.js')`)
	testenv.Eventually(f.t, "the console to sample some traffic", func() bool {
		f.send(meter, "1/rates-meter/telemetry", newID(), map[string]any{})
		f.evaluate(`window.points = (await api.get('rates')).points`)
		return f.holds(`points.some((point) => point.received > 0 && point.stored > 0)`)
	})
	sampled := time.Now().UTC().Format(time.DateTime)
	f.open("/", "Clients1 connected")
	f.enter(".panels", kb.Home)
	f.until(`(() => { const [, when] = /^(.*) UTC: received/.exec(document.querySelector('.timechart [role=status]').textContent) ?? []; return when <= ` + quote(sampled) + ` })()`)
	f.evaluate(`await document.querySelector('.region').reload()`)
	f.until(`document.activeElement.matches('.panels')`)
	f.press("Show as a table", "")
	f.until(`[...document.querySelectorAll('.timechart td[data-label=Greatest]')].filter((cell) => parseFloat(cell.querySelector('div').firstChild.data) > 0).length >= 2`)
}

func (f fixture) consoleInTheStatus() {
	testenv.Eventually(f.t, "the command to know the console's version", func() bool {
		report := f.Status()
		return len(report.Consoles) == 1 && report.Consoles[0].Version == report.Version
	})
}

func (f fixture) overviewWithFailures() {
	f.send(f.connect("a", "rates-meter", "device", "failing"), "1/rates-meter/telemetry", "no ID", map[string]any{})
	f.until(`/^Everything is running, but \d+ messages? ha\w+ failed/.test(document.querySelector('.verdict.warn')?.textContent)`)
	f.press("the page Failed", "")
	f.isAt("/failed")
}

// overviewOfALargeOldSite changes the answers, to those of an hour with an outage, a large MongoDB and processes of the first release.
func (f fixture) overviewOfALargeOldSite() {
	f.evaluate(`const ask = fetch; window.fetch = async (url, options) => {
		const answer = await (await ask(url, options)).json();
		const old = ({ version, ...rest }) => rest;
		if (url.includes('/status')) {
			const store = { ...answer.store, messages: 5120000, messagesEstimated: true };
			return Response.json({ ...answer, store, brokers: answer.brokers.map(old), workers: answer.workers.map(old) });
		}
		const points = Array.from({ length: 719 }, (_, i) => {
			const at = new Date(Date.parse(answer.until) - (718 - i) * 5000);
			const received = Math.round(900 + 150 * Math.sin(i / 50) + 25 * Math.sin(i * i));
			if (i >= 200 && i < 260) return { at, received, dropped: 0 };
			if (i >= 500 && i < 540) return { at, receivedInPart: received, stored: received };
			return { at, received, read: received, queued: received, processed: received, stored: i >= 260 && i < 290 ? received * 3 : received - 12, dropped: i % 170 ? 0 : 140 };
		});
		return Response.json({ ...answer, points });
	}`)
	f.press("Overview", "")
	f.sees("about 5,120,000 stored", "MongoDB's estimate", "not reported", "received by the brokers that answered")
	f.until(`['stored', 'received'].every((line) => document.querySelectorAll('.line.' + line + ' polyline').length === 2)`)
	f.inspect("overview-hour")
	f.enter(".panels", "+")
	f.until(`document.querySelectorAll('.line.stored polyline').length === 2 && document.querySelectorAll('.line.received polyline').length === 1`)
}

//go:build long

package console

import (
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/holdfast-mqtt/holdfast/test/site"
)

const (
	looksWell  = `document.querySelector('.verdict.good')?.checkVisibility()`
	looksStale = `!` + looksWell + ` && /not updated since \d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC/.test(document.body.innerText)`
	// ownClock lets a test move the page's clock, and make its long timers fire.
	ownClock = `const now = Date.now, later = setTimeout, cancel = clearTimeout, timers = new Map();
		let ahead = 0;
		Date.now = () => now() + ahead;
		window.setTimeout = (act, delay) => { const id = later(act, delay); timers.set(id, { act, at: Date.now() + delay }); return id; };
		window.clearTimeout = (id) => { timers.delete(id); cancel(id); };
		window.pass = (seconds) => {
			ahead += seconds * 1000;
			for (const [id, { act, at }] of timers) if (at <= Date.now()) { clearTimeout(id); act(); }
		}`
)

func TestLongAStalePageDoesNotLookWell(t *testing.T) {
	s := site.NewWithoutDatabase(t, "commands: null")
	up := s.Up().Awaits("Try this")
	link := linkPattern.FindStringSubmatch(up.Output())
	f := fixture{s, newBrowser(t, link[1]), link[2]}
	freeze := func() (thaw func()) {
		up.Signal(syscall.SIGSTOP)
		thaw = func() { up.Signal(syscall.SIGCONT) }
		t.Cleanup(thaw)
		return thaw
	}
	const isIdle = `!document.querySelector('[aria-busy]')`
	f.open(f.link)
	f.until(looksWell)
	f.evaluate(ownClock)

	f.until(isIdle + ` && !getSelection().selectAllChildren(document.querySelector('tbody tr'))`)
	f.evaluate(`pass(12)`)
	f.until(looksStale + ` && !getSelection().isCollapsed`)
	f.sees("while text is selected")
	f.inspect("overview-stale")
	// Text outside the region holds nothing up.
	f.evaluate(`getSelection().selectAllChildren(document.querySelector('h1'))`)
	f.until(looksWell)
	f.lacks("not updated since")

	// The first frame after a tab was hidden must be right already.
	f.until(isIdle + ` && Object.defineProperty(document, 'hidden', { value: true, configurable: true })`)
	f.evaluate(`pass(12); delete document.hidden; document.dispatchEvent(new Event('visibilitychange')); window.wasStale = ` + looksStale)
	f.until(`window.wasStale && ` + looksWell)

	thaw := freeze()
	f.evaluate(`pass(3)`)
	f.until(`!(` + isIdle + `)`)
	f.evaluate(`pass(9)`)
	f.until(looksStale)
	f.sees("has yet to answer")
	f.evaluate(`pass(30)`)
	f.sees("has not answered within 35 s")
	f.until(looksStale)
	thaw()
	f.until(looksWell)

	// A dialog stays while its change is on its way, and then shows the password.
	add := func(userName string) {
		f.press("Add…", "")
		f.keys(userName + "\t1")
		thaw = freeze()
		f.keys("\r" + kb.Escape + kb.Escape + kb.Escape)
	}
	f.press("Credentials", "")
	add("pump")
	thaw()
	f.sees("Copy it now")
	f.press("Done", "")
	f.sees("pump")

	add("valve")
	f.holds(`!pass(121)`)
	f.sees("The outcome is unknown")
	thaw()
}

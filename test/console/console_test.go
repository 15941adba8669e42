//go:build long

package console

import (
	"testing"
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
	f.proposalAndDismissal()
	f.processors()
	f.viewer(password)
	f.ownPassword()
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

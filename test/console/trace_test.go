//go:build long

package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func (f fixture) traceAndAudit() {
	f.open("/")
	f.keys("/")
	f.until(`document.activeElement.matches('.finder input')`)
	f.enter(".finder input", strings.ToUpper(tracedID)+"\r")
	f.sees("Found under tenant 1", "It is stored.", "2 copies", "duplicate")
	f.inspect("trace")
	f.enter(".finder input", "12345\r")
	f.sees("Which tenant sent it?")
	f.keys("\r")
	f.sees("Not found for tenant 1", "at any time")

	f.press("Audit", "")
	f.press("Run an audit", "")
	f.sees("The books balance", "Total8512")
	f.inspect("audit")
}

func TestLongTraceAndAuditSayNoMoreThanIsSo(t *testing.T) {
	f := newFixture(t)
	f.open(f.link)
	f.press("Audit", "")
	f.press("Run an audit", "")
	f.sees("There were no records to audit")
	f.until("!" + looksWell)

	boiler := f.connect("a", "boiler-7", "device", "boiler-7")
	for _, burner := range []string{"on", "off"} {
		f.send(boiler, "1/boiler-7/telemetry", tracedID, map[string]any{"burner": burner})
	}
	f.send(boiler, "1/boiler-7/telemetry", "7", map[string]any{})
	testenv.Eventually(t, "the conflict", func() bool {
		store := f.Status().Store
		return store.Messages == 2 && store.Failed == 1
	})

	f.open("/trace?tenant=3&id=7", "Not found for tenant 3")
	for _, id := range []string{"7", newID()} {
		f.enter(".finder input", id+"\r")
		f.isAt("/trace?id=" + id)
		f.sees("Which tenant sent it?")
		f.lacks("Not found")
	}
	f.enter(".finder input", tracedID+"\r")
	f.sees("Found under tenant 1", "One copy is stored, but another is in Failed", "Show it in Failed")
	f.until("!" + looksWell)
	f.inspect("trace-conflict")

	f.press("Audit", "")
	f.until("true")
	f.evaluate(`const ask = fetch;
		window.starts = 0;
		window.fetch = (url, options) => { starts += options.method === 'POST'; return ask(url, options); };
		const start = document.querySelector('main button.primary');
		start.click();
		start.click()`)
	f.sees("The books balance")
	f.until(`starts === 1 && !document.querySelector('[role=alert], [aria-disabled=true]')`)

	f.provokes(http.StatusBadRequest)
	f.enter("[name=since]", "2199-01-01\r")
	f.sees("in the future")
}

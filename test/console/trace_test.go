//go:build long

package console

import (
	"strings"
)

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

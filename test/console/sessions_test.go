//go:build long

package console

import (
	"net/http"
)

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

//go:build long

package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

func TestLongAStaleCredentialsPageUndoesNothing(t *testing.T) {
	f := newFixture(t)
	f.Run("credentials", "add", "ann", "--tenant", "system", "--role", "admin", "--generate")
	f.open(f.link)
	f.open("/credentials", "ann")
	f.Run("credentials", "change", "ann", "--role", "viewer")

	f.provokes(http.StatusConflict)
	f.press("Change…", "ann")
	f.enter("[name=expires]", "2100-01-31\r")
	f.until(`document.querySelector('dialog :is([role=alert], [role=status])')`)
	if listed := string(f.Run("credentials", "list")); !strings.Contains(listed, "viewer") {
		t.Fatalf("ann is an administrator again:\n%s", listed)
	}
	f.sees("has been changed")
	f.keys(kb.Escape)
	f.sees("viewer")

	run(f.browser, chromedp.Evaluate[chromedp.Void](`{
		const send = fetch;
		fetch = (url, options) => { window.sent = options.body ?? window.sent; return send(url, options); };
	}`))
	f.press("Change…", "ann")
	f.enter("[name=expires]", "2100-01-31\r")
	f.sees("The credential is changed")
	f.until(`Object.keys(JSON.parse(window.sent)).sort().join() === 'changedAt,expires,userName'`)
}

func TestLongCredentialsDoWhatTheirDialogSays(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"valve", "pump"} {
		f.Run("credentials", "add", name, "--tenant", "1", "--name", "old-"+name, "--kind", "scram-sha-256", "--generate")
	}
	// This revokes the name, and the serial number too.
	f.Run("certs", "issue", "stolen", "--tenant", "1")
	f.Run("certs", "revoke", "stolen", "--tenant", "1")
	f.open(f.link)
	f.open("/credentials?limit=1", "old-pump", "serial")
	f.press("Change…", "old-pump")
	f.press("Save", "")
	f.sees("nothing was changed")
	f.enter("[name=name]", kb.Backspace+"\r")
	f.press("Done", "")
	f.lacks("old-pump")

	f.press("Change…", "")
	f.enter("[name=password]", "typed")
	f.press("Generate a new password", "")
	f.until(`document.querySelector('[name=password]:disabled').value === ''`)
	f.inspect("credentials-change")
	f.press("Save", "")
	f.sees("Copy it now")
	f.press("Done", "")

	f.press("Next", "Revoked certificates")
	f.sees("all up to then")
	f.lacks("old-valve")
	f.press("Next", "")
	f.sees("old-valve", "all up to then")

	f.press("Add…", "")
	f.keys("ann\t1\t\tv\t\ts\t\tsecret\r")
	f.press("Done", "")
	f.press("Log out", "")
	f.enter("[name=userName]", "ann\tsecret\r")
	f.sees("ann · viewer · tenant 1", "There is no such page")
	f.open("/", "Messages")
	f.until(`[...document.querySelectorAll('.menu a')].map((a) => a.textContent).join() === 'Messages,Failed,Devices,Commands,Drops,Analytics'`)
	f.enter(".finder input", "7\r")
	f.isAt("/messages?id=7")
	f.until(`!document.querySelector('[name=tenant]')`)
}

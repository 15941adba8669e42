//go:build long

package console

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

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

func TestLongATabFollowsTheLoginOfAnother(t *testing.T) {
	f := newFixture(t)
	password := strings.Fields(string(f.Run("credentials", "add", "ann", "--tenant", "system", "--role", "viewer", "--generate")))[0]
	f.open(f.link)
	f.open("/credentials", "(link) · admin")
	f.press("Change…", "ann")
	f.sees("Change a credential")

	other := f.newTab()
	other.open("/audit", "(link) · admin")
	other.press("Log out", "")
	f.sees("You have logged out in another tab")
	f.until(`!document.querySelector('table, dialog, .user')`)
	other.enter("[name=userName]", "ann\t"+password+"\r")
	f.sees("ann · viewer", "Expires (UTC)")
	f.lacks("Change…")

	// A link replaces the session with no logout between.
	other.open(linkPattern.FindStringSubmatch(string(f.Run("console", "link")))[2])
	f.sees("(link) · admin", "Change…")
}

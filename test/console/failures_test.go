//go:build long

package console

import (
	"database/sql"
	"net/url"
	"path/filepath"

	"github.com/chromedp/chromedp"
)

// evaluate runs statements that may await, and waits for their end.
func (b *browser) evaluate(statements string) {
	b.t.Helper()
	run(b, chromedp.Evaluate[chromedp.Void](`window.isEvaluated = false; void (async () => { `+statements+`; window.isEvaluated = true; })()`))
	b.until("window.isEvaluated")
}

// loss deletes the hostile client's stored message, which is broker b's record 1.
func (f fixture) loss() {
	db, err := sql.Open("sqlite", filepath.Join(string(f.Dir), "holdfast.db")+"?_pragma=busy_timeout(60000)")
	if err != nil {
		f.t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	var id string
	if err := db.QueryRow(`DELETE FROM messages WHERE topic LIKE '%longlong' RETURNING id`).Scan(&id); err != nil {
		f.t.Fatal(err)
	}
	const cure = "holdfast seek telemetry --route telemetry --broker b --to 1"
	f.press("Run an audit", "")
	f.sees("The books do not balance: 1 record missing", "Missing records", id+"telemetry", markup, hostileShown, cure)
	f.lacks("No state", "There may be more")
	f.inspect("audit-unbalanced")
	f.press(id, "Missing records")
	f.sees("nothing in the database accounts for it", "1/"+markup, hostileShown)
	f.inspect("trace-missing")

	// No audit of eight records lasts until it is stopped, so the page gets this one's answer without its end.
	f.evaluate(`const ask = fetch; window.fetch = async (...request) => {
		const { report, missing, ...rest } = await (await ask(...request)).json();
		return Response.json({ ...rest, missing: [{ ...missing[0], offset: 1234567 }], error: 'the audit was stopped' });
	}`)
	f.press("Audit", "")
	f.sees("The audit was stopped", hostileShown, "offset 1234567", "There may be more")

	f.open("/trace?" + url.Values{"tenant": {"1"}, "id": {"12345"}, "since": {"2020-01-02"}}.Encode())
	f.sees("append channels and the store, for arrivals since 2020-01-02")
}

// ownPassword starts at the login.
func (f fixture) ownPassword() {
	f.open(linkPattern.FindStringSubmatch(string(f.Run("console", "link")))[2])
	f.open("/drops#key=madeup", "(link) · admin")
	f.open("/credentials")
	generated := func() string {
		f.sees("Copy it now")
		return run(f.browser, chromedp.Evaluate[string](`document.querySelector('[name=generated]').value`))
	}
	logIn := func(password string) {
		f.enter("[name=userName]", "boss\t"+password+"\r")
		f.sees("boss · admin")
	}
	f.press("Add…", "")
	f.keys("boss\tsystem\t\tad")
	f.press("Add", "")
	password := generated()
	f.press("Done", "")
	f.sees("boss")
	f.press("Log out", "")
	logIn(password)

	f.press("Change…", "boss")
	f.press("Generate a new password", "")
	f.press("Save", "")
	generated()
	// A page that polls would meet the session's end like this.
	f.evaluate(`await (await import('/assets/lib/api.js')).get('status').catch(() => {}); await new Promise(requestAnimationFrame)`)
	password = generated()
	f.press("Done", "")
	f.sees("Your session has ended")
	logIn(password)
}

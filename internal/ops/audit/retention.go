package audit

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/rules"
)

// maxClockSkew is how far a broker's clock may be ahead of the database's and of this host's.
const maxClockSkew = time.Minute

// findRemoved decides an entry that is nowhere, if today's configuration lets heartbeat remove it.
// Retention leaves no trace, so age is the only evidence.
func (l *locator) findRemoved(e *entry, now time.Time) {
	failure, fails := l.identifier.Failure(e.Arrival)
	failedBefore := slices.ContainsFunc(e.aliases, func(a rules.Alias) bool { return a.Broken })
	passedBefore := slices.ContainsFunc(e.aliases, func(a rules.Alias) bool { return !a.Broken })
	keep, keepFailed := l.config.Store.Keep, l.config.Store.KeepFailed
	section := "store"
	if own, listed := l.config.Tenants[failure.Tenant]; listed {
		keep, keepFailed, section = own.Keep, own.KeepFailed, "tenants."+failure.Tenant
	}
	switch {
	case e.altered != nil:
	case (fails || e.conflicts) && outlived(e.ReceivedAt, keepFailed, now):
		e.state, e.detail = Removed, fmt.Sprintf("it failed, and is older than %s.keep_failed", section)
	case fails && !passedBefore:
	case outlived(e.ReceivedAt, keep, now):
		e.state, e.detail = Removed, fmt.Sprintf("it is older than %s.keep", section)
	// A late copy is younger than its original, which retention may have removed already. But a lost
	// message that was sent late looks the same.
	case e.id != "" && e.ReceivedAt.Sub(e.createdAt) < keep && outlived(e.createdAt, keep, now):
		e.state, e.detail = PossiblyRemoved, fmt.Sprintf("it was created before %s.keep, so an earlier copy may have been stored and removed; if none was, it is lost", section)
	case failedBefore && outlived(e.ReceivedAt, keepFailed, now):
		e.state, e.detail = PossiblyRemoved, fmt.Sprintf("it may have failed under an earlier read rule, and is older than %s.keep_failed; if it did not, it is lost", section)
	}
}

func outlived(since time.Time, keep time.Duration, now time.Time) bool {
	return keep > 0 && now.Sub(since) > keep-min(keep/100, maxClockSkew)
}

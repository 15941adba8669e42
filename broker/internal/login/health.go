package login

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

// outageMemory is how long a failed call of the HTTP service counts, if no other follows.
const outageMemory = time.Minute

// Check returns what keeps clients out now, and what will.
func (p *Providers) Check(now time.Time) (faults, warnings []string) {
	for _, ca := range p.certificates.known {
		if now.After(ca.NotAfter) {
			faults = append(faults, fmt.Sprintf("the CA %q expired at %s; renew it or take it out of its file, and reload", ca.Subject, stamp(ca.NotAfter)))
		} else if pki.ExpiresSoon(ca, now) {
			warnings = append(warnings, fmt.Sprintf("the CA %q expires at %s; renew or replace it, and reload", ca.Subject, stamp(ca.NotAfter)))
		}
	}
	for _, file := range p.certificates.crls {
		if refusal := file.refusal.Load(); refusal != nil {
			faults = append(faults, "a CRL cannot be updated, and the last good one is in use: "+*refusal)
		}
		for _, list := range *file.lists.Load() {
			if list.isStale(now) {
				faults = append(faults, file.describeStale(list))
			} else if list.isNearlyStale(now) {
				warnings = append(warnings, fmt.Sprintf("the CRL of %q goes out of date at %s, and that CA's clients cannot sign in after that; put a newer list in %s",
					list.issuer.Subject, stamp(list.nextUpdate), file.path))
			}
		}
	}
	for _, issuer := range p.issuers {
		if issuer.remote == nil {
			continue
		}
		switch state := issuer.remote.state.Load(); {
		case state.failure != nil && len(state.keys) > 0:
			warnings = append(warnings, fmt.Sprintf("auth.jwt.%s.jwks cannot be fetched, and its last keys are in use: %v", issuer.name, state.failure))
		case state.failure != nil:
			faults = append(faults, fmt.Sprintf("auth.jwt.%s.jwks cannot be fetched, so its tokens are refused: %v", issuer.name, state.failure))
		case state.known && len(state.keys) == 0:
			faults = append(faults, fmt.Sprintf("auth.jwt.%s.jwks has no usable signing key, so its tokens are refused", issuer.name))
		}
	}
	if down := p.service.outage.Load(); down != nil && now.Sub(down.at) < outageMemory {
		faults = append(faults, fmt.Sprintf("auth.http failed at %s, and no one gets in through it while it does: %v", stamp(down.at), down.cause))
	}
	slices.Sort(faults)
	slices.Sort(warnings)
	return faults, warnings
}

// Expiries returns when each CA ends, by its subject, and each CRL, by its file. Of two with one name, the earlier counts.
func (p *Providers) Expiries() (cas, crls map[string]time.Time) {
	cas, crls = map[string]time.Time{}, map[string]time.Time{}
	for _, ca := range p.certificates.known {
		cas[ca.Subject.String()] = earlier(cas[ca.Subject.String()], ca.NotAfter)
	}
	for _, file := range p.certificates.crls {
		for _, list := range *file.lists.Load() {
			if !list.nextUpdate.IsZero() {
				crls[file.path] = earlier(crls[file.path], list.nextUpdate)
			}
		}
	}
	return cas, crls
}

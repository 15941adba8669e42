package console

import (
	"errors"
	"net/http"
)

var errNotForTenants = refuse(http.StatusForbidden, "this login only views the devices, messages, failures, drops and commands of its own tenant")

// confine sets the filter tenant for a tenant's own user. A route that does not read it then refuses it as
// unknown, so none can show all tenants by mistake.
func (f *filters) confine() error {
	if f.who.tenant == "" {
		return nil
	}
	for _, text := range f.unread["tenant"] {
		if asked, _ := parseTenant(text); text != "" && asked != f.who.tenant {
			return refuse(http.StatusForbidden, "this login sees only tenant %s; leave the filter tenant out", f.who.tenant)
		}
	}
	f.unread.Set("tenant", f.who.tenant)
	return nil
}

// mayKnow returns an error as this user may read it. That of a database, a broker or the configuration
// can name hosts and other tenants.
func (u user) mayKnow(err error) error {
	switch {
	case err == nil || u.tenant == "":
		return err
	case errors.Is(err, errConfigFault):
		return errConfigFault
	case errors.As(err, new(refusal)):
		return err
	}
	return refuse(http.StatusServiceUnavailable, "the database or a broker did not answer; try again, or tell whoever runs Holdfast")
}

// withholdProblems does for the problems of an answer what mayKnow does for an error.
func withholdProblems[A any](who user, answer *A) {
	if lacking, hasProblems := any(answer).(interface{ withhold() }); hasProblems && who.tenant != "" {
		lacking.withhold()
	}
}

func (p *partial) withhold() {
	if len(p.Problems) > 0 {
		p.Problems = []string{"a part of Holdfast did not answer in time, so something may be missing here"}
	}
}

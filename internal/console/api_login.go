package console

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// loginRequest has a user name and a password, or a whole link.
type loginRequest struct {
	UserName string `json:"userName"`
	Password string `json:"password"`
	Link     string `json:"link"`
}

// sessionAnswer is empty for someone who has not logged in. The reasons are for the pages' filters.
type sessionAnswer struct {
	UserName       string               `json:"userName,omitempty"`
	Role           string               `json:"role,omitempty"`
	Tenant         string               `json:"tenant,omitempty"`
	Expires        time.Time            `json:"expires,omitzero"`
	Token          string               `json:"token,omitempty"`
	Key            string               `json:"key,omitempty"`
	DropReasons    []ledger.Explanation `json:"dropReasons,omitempty"`
	FailureReasons []store.Reason       `json:"failureReasons,omitempty"`
}

func describe(s session) sessionAnswer {
	return sessionAnswer{UserName: s.name, Role: s.role, Tenant: s.tenant, Expires: s.expires.UTC(), DropReasons: ledger.Reasons, FailureReasons: store.Reasons()}
}

func (c *Console) routeLogin(a api) {
	a = a.alsoForTenants()
	a.mux.HandleFunc("GET "+pathLink, c.followLink)
	a.handle(http.MethodGet, "session", func(w http.ResponseWriter, r *http.Request) {
		if found, err := c.identify(r); errors.Is(err, errLoggedOut) {
			respond(w, sessionAnswer{}, nil)
		} else {
			respond(w, describe(found), err)
		}
	})
	a.handle(http.MethodPost, "login", func(w http.ResponseWriter, r *http.Request) {
		if who, err := c.logIn(r); err != nil {
			fail(w, err)
		} else {
			respond(w, c.startBrowserSession(w, r, who), nil)
		}
	})
	a.handle(http.MethodPost, "token", func(w http.ResponseWriter, r *http.Request) {
		if who, err := c.logIn(r); err != nil {
			fail(w, err)
		} else {
			respond(w, c.startTokenSession(who), nil)
		}
	})
	a.handle(http.MethodPost, "logout", func(w http.ResponseWriter, r *http.Request) {
		c.sessions.end(secretOf(r))
		c.setCookie(w, r, "")
		respond(w, sessionAnswer{}, nil)
	})
}

func (c *Console) logIn(r *http.Request) (user, error) {
	asked, err := readBody[loginRequest](r)
	if err != nil {
		return user{}, err
	}
	if asked.Link == "" {
		return c.checkPassword(r, asked.UserName, asked.Password)
	}
	return c.checkLink(r, tokenOf(asked.Link))
}

func tokenOf(link string) string {
	parsed, err := url.Parse(link)
	if err != nil {
		return ""
	}
	return parsed.Query().Get("token")
}

// followLink trades a link's token for a cookie and its key. The key travels in the fragment, which a browser sends to no one.
func (c *Console) followLink(w http.ResponseWriter, r *http.Request) {
	target := "/"
	// A preview's HEAD must not use the link up.
	if token := r.URL.Query().Get("token"); token != "" && r.Method == http.MethodGet {
		if who, err := c.checkLink(r, token); err == nil {
			target = "/#key=" + c.startBrowserSession(w, r, who).Key
		} else {
			target = "/#link-refused"
		}
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
}

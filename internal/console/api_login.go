package console

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ledger"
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
	Expires        time.Time            `json:"expires,omitzero"`
	Token          string               `json:"token,omitempty"`
	DropReasons    []ledger.Explanation `json:"dropReasons,omitempty"`
	FailureReasons []store.Reason       `json:"failureReasons,omitempty"`
}

func describe(s session) sessionAnswer {
	return sessionAnswer{UserName: s.name, Role: s.role, Expires: s.expires.UTC(), DropReasons: ledger.Reasons, FailureReasons: store.Reasons()}
}

func (c *Console) routeLogin(routes *http.ServeMux) {
	routes.HandleFunc("GET "+pathLink, c.followLink)
	routes.HandleFunc("GET "+apiPrefix+"session", func(w http.ResponseWriter, r *http.Request) {
		if found, err := c.identify(r); errors.Is(err, errLoggedOut) {
			respond(w, sessionAnswer{}, nil)
		} else {
			respond(w, describe(found), err)
		}
	})
	routes.HandleFunc("POST "+apiPrefix+"login", func(w http.ResponseWriter, r *http.Request) {
		token, started, err := c.logIn(r)
		if err == nil {
			c.setCookie(w, r, token)
		}
		respond(w, describe(started), err)
	})
	routes.HandleFunc("POST "+apiPrefix+"token", func(w http.ResponseWriter, r *http.Request) {
		token, started, err := c.logIn(r)
		respond(w, sessionAnswer{UserName: started.name, Role: started.role, Expires: started.expires.UTC(), Token: token}, err)
	})
	routes.HandleFunc("POST "+apiPrefix+"logout", func(w http.ResponseWriter, r *http.Request) {
		c.sessions.end(secretOf(r))
		c.setCookie(w, r, "")
		respond(w, sessionAnswer{}, nil)
	})
}

func (c *Console) logIn(r *http.Request) (token string, started session, _ error) {
	asked, err := readBody[loginRequest](r)
	if err != nil {
		return "", started, err
	}
	var who user
	if asked.Link == "" {
		who, err = c.checkPassword(r, asked.UserName, asked.Password)
	} else {
		who, err = c.checkLink(r, tokenOf(asked.Link))
	}
	if err == nil {
		token, started = c.startSession(who)
	}
	return token, started, err
}

func tokenOf(link string) string {
	parsed, err := url.Parse(link)
	if err != nil {
		return ""
	}
	return parsed.Query().Get("token")
}

// followLink trades a link's token for a cookie, and leaves the browser at an address without it.
func (c *Console) followLink(w http.ResponseWriter, r *http.Request) {
	target := "/"
	// A preview's HEAD must not use the link up.
	if token := r.URL.Query().Get("token"); token != "" && r.Method == http.MethodGet {
		if who, err := c.checkLink(r, token); err == nil {
			token, _ = c.startSession(who)
			c.setCookie(w, r, token)
		} else {
			target = "/#link-refused"
		}
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
}

package console

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// keyHeader carries the half of a browser's secret that its pages keep in the storage of their origin.
// The other half is a cookie, which the browser sends to every port of the host.
const keyHeader = "Holdfast-Key"

var (
	errLoggedOut = refuse(http.StatusUnauthorized, "log in first, or send a user name and password, or a token, in the Authorization header")
	errBadLogin  = refuse(http.StatusUnauthorized, "the user name or the password is wrong, or the credential is not one for the console")
)

// identify finds the session of a request that has a cookie and its key, a bearer token or a user name and password.
func (c *Console) identify(r *http.Request) (session, error) {
	now, secret := time.Now(), secretOf(r)
	if found, lasts := c.liveSession(secret, now); lasts {
		return found, nil
	}
	name, password, isBasic := r.BasicAuth()
	if !isBasic {
		return session{}, errLoggedOut
	}
	who, err := c.checkPassword(r, name, password)
	if err != nil {
		return session{}, err
	}
	// The session spares a script the slow hash on each request.
	return c.sessions.start(secret, who, now), nil
}

func (c *Console) liveSession(secret string, now time.Time) (session, bool) {
	found, lasts := c.sessions.find(secret, now)
	if lasts && found.hasCredential() {
		// Any change ends the session: that of the role or the password, and a removal.
		credential, _ := c.access.Credential(found.name)
		lasts = credential.ChangedAt.Equal(found.changedAt) && !credential.Expired(now)
	}
	return found, lasts
}

// secretOf returns what identifies a request's session. Each kind has its own prefix. Otherwise a password
// could be guessed by sending it as a cookie, where attempts are not limited.
func secretOf(r *http.Request) string {
	if name, password, isBasic := r.BasicAuth(); isBasic {
		return fmt.Sprintf("basic %q %q", name, password)
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return tokenSecret(strings.TrimSpace(token))
	}
	if cookie, err := r.Cookie(cookieName(r)); err == nil {
		return browserSecret(cookie.Value, r.Header.Get(keyHeader))
	}
	return ""
}

func tokenSecret(token string) string { return "token " + token }

func browserSecret(cookie, key string) string { return fmt.Sprintf("browser %q %q", cookie, key) }

func (c *Console) checkPassword(r *http.Request, name, password string) (who user, err error) {
	err = c.attempts.try(r.Context(), r.RemoteAddr, name, func() error {
		if err := c.access.Fetch(r.Context()).Err(); err != nil {
			c.Logger.Warn("cannot check a password", "error", err)
			return refuse(http.StatusServiceUnavailable, `no broker answers, and the brokers hold the passwords; log in with "holdfast console link"`)
		}
		credential, _ := c.access.Credential(name)
		if cause := admit(credential, password); cause != nil {
			// A name that no credential has stays out of the log, since it may be a password in the wrong field.
			c.Logger.Warn("refused a login", "user", credential.UserName, "address", r.RemoteAddr, "cause", cause)
			return errBadLogin
		}
		c.Logger.Info("logged in", "user", name, "role", credential.Role, "tenant", credential.Tenant, "address", r.RemoteAddr)
		who = userOf(credential)
		return nil
	})
	return who, err
}

func admit(credential access.Credential, password string) error {
	switch matches := credential.Verify([]byte(password)); {
	case credential.UserName == "":
		return errors.New("no credential has that user name")
	case !matches:
		return errors.New("the password is wrong")
	case credential.Expired(time.Now()):
		return errors.New("the credential has expired")
	case credential.Role != config.RoleViewer && (credential.Tenant != config.SystemTenant || credential.Role != config.RoleAdmin):
		return fmt.Errorf("the console needs the role viewer, or the tenant %s and the role admin", config.SystemTenant)
	}
	return nil
}

func (c *Console) checkLink(r *http.Request, token string) (user, error) {
	if err := c.links.redeem(token, time.Now()); err != nil {
		return user{}, refuse(http.StatusUnauthorized, "%v", err)
	}
	c.Logger.Info("logged in", "user", linkUser.name, "role", linkUser.role, "address", r.RemoteAddr)
	return linkUser, nil
}

func (c *Console) startTokenSession(who user) sessionAnswer {
	token := rand.Text()
	started := c.sessions.start(tokenSecret(token), who, time.Now())
	return sessionAnswer{UserName: started.name, Role: started.role, Tenant: started.tenant, Expires: started.expires.UTC(), Token: token}
}

func (c *Console) startBrowserSession(w http.ResponseWriter, r *http.Request, who user) sessionAnswer {
	cookie, key := rand.Text(), rand.Text()
	answer := describe(c.sessions.start(browserSecret(cookie, key), who, time.Now()))
	answer.Key = key
	c.setCookie(w, r, cookie)
	return answer
}

// cookieName has the port that the browser sees, since cookies themselves go by the host alone.
func cookieName(r *http.Request) string {
	return "holdfast" + (&url.URL{Host: r.Host}).Port()
}

// setCookie removes the cookie if token is empty.
func (c *Console) setCookie(w http.ResponseWriter, r *http.Request, token string) {
	life := int(sessionLife.Seconds())
	if token == "" {
		life = -1
	} else {
		c.visit()
	}
	http.SetCookie(w, &http.Cookie{ //nolint:gosec // Secure would keep it from a console on plain HTTP.
		Name: cookieName(r), Value: token, Path: apiPrefix, MaxAge: life, HttpOnly: true, SameSite: http.SameSiteStrictMode,
		Secure: r.TLS != nil || strings.HasPrefix(c.Config.Console.BrowserURL(), "https:"),
	})
}

package access

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/xdg-go/stringprep"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

const maxUserNameBytes = 128

// Kind says how a password is kept, and so how its owner can sign in.
type Kind string

// The kinds of credential.
const (
	Basic       Kind = "basic"
	SCRAMSHA256 Kind = "scram-sha-256"
	SCRAMSHA512 Kind = "scram-sha-512"
)

// Credential ties a user name and a password to an identity.
type Credential struct {
	UserName string `json:"userName"`
	Tenant   string `json:"tenant,omitempty"`
	Name     string `json:"name,omitempty"`
	Role     string `json:"role,omitempty"`
	// Type is empty where the role's applies.
	Type config.ClientType `json:"type,omitempty"`
	Kind Kind              `json:"kind,omitempty"`
	// Expires is zero for never.
	Expires   time.Time `json:"expires,omitzero"`
	ChangedAt time.Time `json:"changedAt"`
	// Provisional marks a user who was added while no broker could confirm that the user name is free.
	Provisional bool `json:"provisional,omitempty"`
	// Removed marks what is left of a removed credential, so that an older copy cannot bring it back.
	Removed bool   `json:"removed,omitempty"`
	Secret  Secret `json:"secret,omitzero"`
}

// Identity is who the credential's owner is once signed in.
func (c Credential) Identity() pki.Identity {
	return pki.Identity{Name: c.Name, Tenant: c.Tenant, Role: c.Role}
}

// Expired reports whether the credential has ended by now.
func (c Credential) Expired(now time.Time) bool { return !c.Expires.IsZero() && !now.Before(c.Expires) }

// Public is the credential without its secret.
func (c Credential) Public() Credential {
	c.Secret = Secret{}
	return c
}

// Canonical checks all but the secret, and returns the credential in its stored spelling.
func (c Credential) Canonical() (Credential, error) {
	if err := checkUserName(c.UserName); err != nil {
		return Credential{}, err
	}
	c.ChangedAt, c.Expires = c.ChangedAt.UTC(), c.Expires.UTC()
	if c.Removed {
		return Credential{UserName: c.UserName, ChangedAt: c.ChangedAt, Removed: true}, nil
	}
	id := c.Identity()
	if c.Role == config.RoleViewer && c.Tenant != config.SystemTenant {
		// This is a login to the console for one tenant. No identity can have that role there, so no broker lets it in.
		id.Role = config.RoleAnonymous
	}
	id, err := id.Canonical()
	if err != nil {
		return Credential{}, err
	}
	c.Tenant = id.Tenant
	switch {
	case c.Role == config.RoleBroker || c.Role == config.RoleIngest:
		return Credential{}, fmt.Errorf("the role %s needs a certificate; a user of the tenant %s has the role admin or viewer", c.Role, config.SystemTenant)
	case c.Type != "" && c.Type != config.ClientDevice && c.Type != config.ClientApplication:
		return Credential{}, fmt.Errorf("unknown client type %.32q; use %s or %s", c.Type, config.ClientDevice, config.ClientApplication)
	case c.Kind != Basic && c.Kind != SCRAMSHA256 && c.Kind != SCRAMSHA512:
		return Credential{}, fmt.Errorf("unknown kind %.32q; use %s, %s or %s", c.Kind, Basic, SCRAMSHA256, SCRAMSHA512)
	case c.Expires.Year() < 1 || c.Expires.Year() > 9999:
		return Credential{}, errors.New("the expiry is not within the years 1 to 9999; leave it out for a credential that never ends")
	}
	if prepared, err := stringprep.SASLprep.Prepare(c.UserName); c.Kind != Basic && (err != nil || prepared != c.UserName) {
		return Credential{}, fmt.Errorf("SCRAM clients would respell or refuse the user name %q; use plain letters, digits and punctuation", c.UserName)
	}
	return c, nil
}

func checkUserName(name string) error {
	unprintable := !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) })
	if name == "" || len(name) > maxUserNameBytes || unprintable || strings.TrimSpace(name) != name {
		return fmt.Errorf("the user name %.128q is not usable; use 1 to %d bytes of visible text, with no space at either end", name, maxUserNameBytes)
	}
	return nil
}

func (c Credential) checked() (Credential, error) {
	stored, err := c.Canonical()
	if err == nil {
		err = checkTime(stored.ChangedAt)
	}
	if err == nil && !stored.Removed {
		err = stored.Secret.check(stored.Kind)
	}
	if err != nil {
		return Credential{}, fmt.Errorf("the credential %.128q: %w", c.UserName, err)
	}
	return stored, nil
}

func (c Credential) key() string { return c.UserName }

// rank negates a provisional credential's time. So it loses to every record that is not provisional,
// and to an earlier provisional one.
func (c Credential) rank() (time.Time, bool) {
	if c.Provisional {
		return time.Unix(0, -c.ChangedAt.UnixNano()-1), false
	}
	return c.ChangedAt, c.Removed
}

// String describes the credential for a log, without its secret.
func (c Credential) String() string {
	if c.Removed {
		return fmt.Sprintf("removed the credential %q", c.UserName)
	}
	return fmt.Sprintf("set the %s credential %q for %s of tenant %s with the role %s", c.Kind, c.UserName, c.Name, c.Tenant, c.Role)
}

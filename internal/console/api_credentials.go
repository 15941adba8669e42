package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

type credentialsAnswer struct {
	list[access.Credential]
	// Roles are those that a tenant's credential can have.
	Roles []string `json:"roles"`
}

// accessFilter reads the filters of credentials and of revocations.
func accessFilter(f *filters) func(tenant string, names ...string) bool {
	wanted, search := take(f, "tenant", parseOwner), strings.ToLower(f.text("search"))
	return func(tenant string, names ...string) bool {
		return (wanted == "" || wanted == tenant) && slices.ContainsFunc(names, func(name string) bool { return strings.Contains(strings.ToLower(name), search) })
	}
}

func (c *Console) credentials(ctx context.Context, f *filters) (credentialsAnswer, error) {
	selects, page := accessFilter(f), f.page(paging.Descending)
	if err := f.check(); err != nil {
		return credentialsAnswer{}, err
	}
	missed := c.access.Fetch(ctx).Missed()
	found := slices.DeleteFunc(c.access.Credentials(), func(one access.Credential) bool { return !selects(one.Tenant, one.UserName, one.Name) })
	current, err := c.currentConfig()
	roles := slices.AppendSeq([]string{}, maps.Keys(cmp.Or(current, c.Config).Roles))
	slices.Sort(roles)
	return credentialsAnswer{pageOf(page, found, listing.CredentialPoint, errors.Join(missed, err)), roles}, nil
}

func (c *Console) revocations(ctx context.Context, f *filters) (list[access.Revocation], error) {
	selects, page := accessFilter(f), f.page(paging.Descending)
	if err := f.check(); err != nil {
		return list[access.Revocation]{}, err
	}
	missed := c.access.Fetch(ctx).Missed()
	found := slices.DeleteFunc(c.access.Revocations(), func(one access.Revocation) bool { return !selects(one.Tenant, one.Name) })
	return pageOf(page, found, listing.RevocationPoint, missed), nil
}

// credentialRequest changes only the fields that it names. Name, Type and Expires are pointers, since
// they can also be set to nothing. For the name, that means the user name.
type credentialRequest struct {
	UserName string             `json:"userName"`
	Tenant   string             `json:"tenant"`
	Name     *string            `json:"name"`
	Role     string             `json:"role"`
	Kind     access.Kind        `json:"kind"`
	Type     *config.ClientType `json:"type"`
	Expires  *string            `json:"expires"`
	Password string             `json:"password"`
	Generate bool               `json:"generate"`
	// ChangedAt, if set, is that of the version which the caller has seen. No other is changed.
	ChangedAt time.Time `json:"changedAt"`
}

func (r credentialRequest) LogValue() slog.Value {
	return slog.GroupValue(slog.String("userName", r.UserName), slog.String("tenant", r.Tenant), slog.String("role", r.Role),
		slog.Bool("newPassword", r.Password != "" || r.Generate))
}

type removalRequest struct {
	UserName string `json:"userName"`
}

type credentialAnswer struct {
	UserName string `json:"userName"`
	// Password is there only if the console made it up, and only this once.
	Password string `json:"password,omitempty"`
	partial
}

func (c *Console) addCredential(ctx context.Context, asked credentialRequest) (credentialAnswer, error) {
	c.editing.Lock()
	defer c.editing.Unlock()
	if err := c.refreshCredential(ctx, asked.UserName); err != nil {
		return credentialAnswer{}, err
	}
	if _, exists := c.access.Credential(asked.UserName); exists {
		return credentialAnswer{}, refuse(http.StatusConflict, "the user name %.128q is taken; choose another, or change that credential", asked.UserName)
	}
	asked.Generate = asked.Generate || asked.Password == ""
	return c.putCredential(ctx, access.Credential{UserName: asked.UserName, Name: asked.UserName, Role: "device", Kind: access.Basic}, asked)
}

func (c *Console) changeCredential(ctx context.Context, asked credentialRequest) (credentialAnswer, error) {
	c.editing.Lock()
	defer c.editing.Unlock()
	if err := c.refreshCredential(ctx, asked.UserName); err != nil {
		return credentialAnswer{}, err
	}
	credential, exists := c.access.Credential(asked.UserName)
	if !exists {
		return credentialAnswer{}, noSuchCredential(asked.UserName)
	}
	if !asked.ChangedAt.IsZero() && !asked.ChangedAt.Equal(credential.ChangedAt) {
		return credentialAnswer{}, outdated(asked.UserName)
	}
	return c.putCredential(ctx, credential, asked)
}

// removeCredential does not check which version the caller has seen, since a removal gives no one a right.
func (c *Console) removeCredential(ctx context.Context, asked removalRequest) (credentialAnswer, error) {
	c.editing.Lock()
	defer c.editing.Unlock()
	if err := c.access.Fetch(ctx).Err(); err != nil {
		return credentialAnswer{}, err
	}
	if _, exists := c.access.Credential(asked.UserName); !exists {
		return credentialAnswer{}, noSuchCredential(asked.UserName)
	}
	return c.sendCredential(ctx, access.Credential{UserName: asked.UserName, Removed: true}, "")
}

func noSuchCredential(userName string) error {
	return refuse(http.StatusNotFound, "no credential has the user name %.128q", userName)
}

func outdated(userName string) error {
	return refuse(http.StatusConflict, "the credential %.128q has been changed since it was read, so this change is not made; load it again, and repeat the change", userName)
}

func (c *Console) putCredential(ctx context.Context, credential access.Credential, asked credentialRequest) (credentialAnswer, error) {
	current, err := c.currentConfig()
	if err != nil {
		return credentialAnswer{}, err
	}
	if asked.Generate && asked.Password != "" {
		return credentialAnswer{}, refuse(http.StatusBadRequest, "give a password or have one generated, and not both")
	}
	var generated string
	if asked.Generate {
		generated = rand.Text()
		asked.Password = generated
	}
	if err := asked.applyTo(&credential, current.Roles); err != nil {
		return credentialAnswer{}, badRequest(err)
	}
	if asked.Password != "" {
		// Hashing is slow enough for a command or another console to get in between.
		if err := c.access.Fetch(ctx).Err(); err != nil {
			return credentialAnswer{}, err
		}
	}
	if !c.access.ChangedAt(credential.UserName).Equal(credential.ChangedAt) {
		return credentialAnswer{}, outdated(credential.UserName)
	}
	return c.sendCredential(ctx, credential, generated)
}

func (r credentialRequest) applyTo(c *access.Credential, roles map[string]config.Role) (err error) {
	if r.Password == "" && r.Kind != "" && r.Kind != c.Kind {
		return errors.New("another kind needs a new password, since the old one is not kept; give one, or have one generated")
	}
	c.Tenant, c.Role, c.Kind = cmp.Or(r.Tenant, c.Tenant), cmp.Or(r.Role, c.Role), cmp.Or(r.Kind, c.Kind)
	if r.Name != nil {
		c.Name = cmp.Or(*r.Name, c.UserName)
	}
	if r.Type != nil {
		c.Type = *r.Type
	}
	if r.Expires != nil {
		c.Expires, err = listing.ParseExpiry(cmp.Or(strings.TrimSpace(*r.Expires), "never"), time.Now())
		if err != nil {
			return err
		}
	}
	*c, err = c.Canonical()
	if err != nil {
		return err
	}
	err = c.Identity().CheckRole(roles)
	if err != nil || r.Password == "" {
		return err
	}
	return c.SetPassword(r.Password)
}

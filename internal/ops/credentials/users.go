package credentials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

// Edit says what to set in a user's credential. An empty field keeps what is there.
type Edit struct {
	Tenant, Role string
	Kind         access.Kind
	// A Name that points to empty text stands for the user name.
	Name    *string
	Type    *config.ClientType
	Expires *time.Time
	// Password gives the new password. It is called only once all else has been checked.
	Password func() (string, error)
	// OnRecorded is called once that password is recorded, even if no broker has it yet.
	OnRecorded func() error
}

// Add makes a new user. It needs no broker, so that users can be added before the first start.
func (e *Editor) Add(ctx context.Context, userName string, edit Edit) error {
	e.unreached = e.fetch(ctx)
	if _, taken := e.Registry.Credential(userName); taken {
		return fmt.Errorf(`the user %q exists; choose another user name, or use "holdfast credentials change"`, userName)
	}
	err := e.apply(ctx, edit, access.Credential{UserName: userName, Name: userName})
	// A user who cannot sign in yet is no danger.
	if isUnsent(err) {
		e.warn("%v", err)
		e.warn(`if the brokers have or had a user %q that this folder does not know of, their record wins and this one is dropped; check "holdfast credentials list" once they run`, userName)
		return nil
	}
	return err
}

// Change edits a user who exists.
func (e *Editor) Change(ctx context.Context, userName string, edit Edit) error {
	if err := e.fetchForChange(ctx); err != nil {
		return err
	}
	old, known := e.Registry.Credential(userName)
	if !known {
		return noSuchUser(userName)
	}
	return e.apply(ctx, edit, old)
}

// Remove removes a user. It can be repeated, in case the first removal has reached no broker.
func (e *Editor) Remove(ctx context.Context, userName string) error {
	unreached := e.fetch(ctx)
	switch _, known := e.Registry.Credential(userName); {
	case known || e.Registry.WasRemoved(userName):
		return e.change(ctx, access.Credential{UserName: userName, Removed: true})
	case unreached != nil:
		return errors.Join(errors.New("this folder has no record of that user, and the brokers could not be asked"), unreached)
	default:
		return noSuchUser(userName)
	}
}

func noSuchUser(userName string) error {
	return usage.Errorf(`there is no user %.128q; "holdfast credentials list" shows those there are`, userName)
}

// fetchForChange insists on a broker, because a change to a stale copy could bring back an old
// password or a removed user.
func (e *Editor) fetchForChange(ctx context.Context) error {
	if err := e.fetch(ctx); err != nil {
		return fmt.Errorf("nothing has changed, since a change starts from the brokers' copy: %w", err)
	}
	return nil
}

func (e *Editor) apply(ctx context.Context, edit Edit, old access.Credential) error {
	c := old
	c.Tenant = cmp.Or(edit.Tenant, c.Tenant)
	c.Role = cmp.Or(edit.Role, c.Role)
	c.Kind = cmp.Or(edit.Kind, c.Kind)
	if edit.Name != nil {
		c.Name = cmp.Or(*edit.Name, c.UserName)
	}
	if edit.Type != nil {
		c.Type = *edit.Type
	}
	if edit.Expires != nil {
		c.Expires = *edit.Expires
	}
	if c.Tenant == config.SystemTenant && !config.IsSystemRole(c.Role) {
		return usage.Errorf("a user of the tenant system needs --role admin or --role viewer")
	}
	c, err := c.Canonical()
	if err == nil {
		err = c.Identity().CheckRole(e.Roles)
	}
	switch {
	case err != nil:
		return usage.Mark(err)
	case edit.Password != nil:
		return e.changeWithPassword(ctx, edit, c)
	case c.Kind != old.Kind:
		return usage.Errorf("only a hash of the password is kept, so another kind needs --new-password or --generate too")
	default:
		return e.change(ctx, c)
	}
}

func (e *Editor) changeWithPassword(ctx context.Context, edit Edit, c access.Credential) error {
	password, err := edit.Password()
	if err != nil {
		return err
	}
	if err := c.SetPassword(password); err != nil {
		return usage.Errorf("%w, or use --generate", err)
	}
	// A user who is only proposed yields to every other record anyway.
	if e.unreached == nil {
		if err := e.checkUnchanged(ctx, c); err != nil {
			return err
		}
	}
	err = e.change(ctx, c)
	if edit.OnRecorded != nil && (err == nil || isUnsent(err)) {
		return cmp.Or(edit.OnRecorded(), err)
	}
	return err
}

// checkUnchanged asks the brokers again for the credential that c was made from, since a password
// may take minutes to type.
func (e *Editor) checkUnchanged(ctx context.Context, c access.Credential) error {
	if err := e.fetchForChange(ctx); err != nil {
		return err
	}
	if !e.Registry.ChangedAt(c.UserName).Equal(c.ChangedAt) {
		return fmt.Errorf(`someone has added, changed or removed the user %q meanwhile, so this change is not made; look at "holdfast credentials list", and repeat it`, c.UserName)
	}
	return nil
}

func (e *Editor) change(ctx context.Context, c access.Credential) error {
	record := e.Registry.Change
	if e.unreached != nil {
		record = e.Registry.Propose
	}
	records, err := record(c)
	if err != nil {
		return usage.Mark(err)
	}
	return e.publish(ctx, records, records.Credentials[0].String())
}

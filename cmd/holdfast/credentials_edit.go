package main

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/access"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/credentials"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

// credentialFlags are those that add and change share.
type credentialFlags struct {
	tenant, name, role, clientType, kind string
	expires                              time.Time
	generate, newPassword                bool
}

func credentialsAddCommand(a *app) *cobra.Command {
	flags := credentialFlags{role: "device", kind: string(access.Basic), newPassword: true}
	cmd := &cobra.Command{
		Use:   "add USER --tenant TENANT",
		Short: "Add a credential; the password is asked for, read from standard input, or generated",
		Example: `  holdfast credentials add pump-7 --tenant 1 --generate
  holdfast credentials add billing --tenant 1 --role application --kind scram-sha-256 < password.txt
  holdfast credentials add operator --tenant system --role viewer`,
		Args: oneUserName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if flags.tenant == "" {
				return usage.Errorf("say whose credential this is with --tenant: an integer, a UUID, or system for a user of the console")
			}
			return a.withEditor(cmd, func(e *credentials.Editor) error { return e.Add(cmd.Context(), args[0], flags.edit(cmd)) })
		},
	}
	flags.register(cmd)
	return cmd
}

func credentialsChangeCommand(a *app) *cobra.Command {
	var flags credentialFlags
	cmd := &cobra.Command{
		Use:     "change USER",
		Short:   "Change what the flags name, and keep the rest",
		Example: "  holdfast credentials change pump-7 --new-password\n  holdfast credentials change billing --expires 30d",
		Args:    oneUserName,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !flags.generate && !flags.newPassword && !slices.ContainsFunc([]string{"tenant", "name", "role", "type", "kind", "expires"}, cmd.Flags().Changed) {
				return usage.Errorf("say what to change: --new-password, --generate, --tenant, --name, --role, --type, --kind or --expires")
			}
			for _, name := range []string{"role", "kind"} {
				if flag := cmd.Flag(name); flag.Changed && flag.Value.String() == "" {
					return usage.Errorf("--%s is empty; give one, or leave the flag out to keep the present one", name)
				}
			}
			return a.withEditor(cmd, func(e *credentials.Editor) error { return e.Change(cmd.Context(), args[0], flags.edit(cmd)) })
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&flags.newPassword, "new-password", false, "ask for a new password, or read it from standard input")
	cmd.MarkFlagsMutuallyExclusive("generate", "new-password")
	return cmd
}

func (f *credentialFlags) register(cmd *cobra.Command) {
	parsedFlag(cmd, &f.tenant, "tenant", listing.ParseOwner, "the owner's `tenant`: an integer, a UUID, or system")
	cmd.Flags().StringVar(&f.name, "name", "", "the owner's `name` in topics and rules; empty is the user name")
	cmd.Flags().StringVar(&f.role, "role", f.role, "a `role` from the configuration; for the console viewer, or with the tenant system also admin")
	cmd.Flags().StringVar(&f.clientType, "type", "", "the client `type`: device or application; empty is the role's")
	cmd.Flags().StringVar(&f.kind, "kind", f.kind, "the `kind`: basic, scram-sha-256 or scram-sha-512")
	parsedFlag(cmd, &f.expires, "expires", parseExpiry, "`when` it ends: a date, a time in UTC, a duration from now, or never")
	cmd.Flags().BoolVar(&f.generate, "generate", false, "make up a password, and print it once")
}

// edit returns what the flags ask for.
func (f *credentialFlags) edit(cmd *cobra.Command) credentials.Edit {
	edit := credentials.Edit{Tenant: f.tenant, Role: f.role, Kind: access.Kind(strings.ToLower(f.kind))}
	if cmd.Flags().Changed("name") {
		edit.Name = &f.name
	}
	if cmd.Flags().Changed("type") {
		edit.Type = new(config.ClientType(strings.ToLower(f.clientType)))
	}
	if cmd.Flags().Changed("expires") {
		edit.Expires = &f.expires
	}
	switch {
	case f.generate:
		password := rand.Text()
		edit.Password = func() (string, error) { return password, nil }
		edit.OnRecorded = func() error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), password)
			return err
		}
	case f.newPassword:
		edit.Password = func() (string, error) { return readPassword(cmd) }
	}
	return edit
}

func parseExpiry(text string) (time.Time, error) { return listing.ParseExpiry(text, time.Now()) }

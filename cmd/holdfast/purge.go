package main

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/ops/audit"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

func purgeCommand(a *app) *cobra.Command {
	var scope purge.Scope
	var before time.Time
	var confirmed, list, asJSON bool
	cmd := &cobra.Command{
		Use:   "purge --tenant TENANT [--device NAME] --yes",
		Short: "Remove a tenant's or a device's messages for good",
		Long: `Delete what a tenant or a device has sent so far, and record that in the store and in every
journal, so that no replay, repair or restore brings it back. Later messages are stored as usual.
Its commands go too, pending ones included, and its entries in devices.`,
		Example: "  holdfast purge --tenant 1 --device sensor-1 --yes\n  holdfast purge --list",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case list:
				return a.withAuditSources(func(sources audit.Sources) error { return listPurges(cmd, sources, asJSON) })
			case scope.Tenant == "":
				return usage.Errorf("say whose data to remove, with --tenant; --list shows the purges so far")
			case before.After(time.Now()):
				return usage.Errorf("--before lies in the future, and a purge removes only what has arrived; leave it out for now")
			case !confirmed:
				return usage.Errorf("this removes the messages and commands of %s for good, and no restore brings them back; add --yes to do it", scope)
			}
			return a.withAuditSources(func(sources audit.Sources) error {
				outcome, err := audit.Purge(cmd.Context(), sources, scope, before)
				switch {
				case err != nil:
					return err
				case asJSON:
					return cmp.Or(table.WriteJSON(cmd.OutOrStdout(), outcome), outcome.Err())
				}
				return cmp.Or(outcome.Print(cmd.OutOrStdout()), outcome.Err())
			})
		},
	}
	parsedFlag(cmd, &scope.Tenant, "tenant", parseTenant, "the `tenant` whose data goes")
	parsedFlag(cmd, &scope.Device, "device", checked(checkDevice), "only the device with this `name`")
	parsedFlag(cmd, &before, "before", parseTime, "only what arrived before this `time`: RFC 3339, a date, or a duration ago")
	cmd.Flags().BoolVar(&confirmed, "yes", false, "do it; a purge cannot be undone")
	cmd.Flags().BoolVar(&list, "list", false, "list the recorded purges instead")
	cmd.MarkFlagsMutuallyExclusive("list", "yes")
	cmd.MarkFlagsMutuallyExclusive("list", "tenant")
	jsonFlag(cmd, &asJSON)
	return cmd
}

// checkDevice keeps an unset shell variable from meaning the whole tenant.
func checkDevice(name string) error {
	if name == "" {
		return errors.New("the name is empty; give one, or leave the flag out for the whole tenant")
	}
	return nil
}

func listPurges(cmd *cobra.Command, sources audit.Sources, asJSON bool) error {
	all, _, err := audit.KnownPurges(cmd.Context(), sources)
	if err != nil {
		return err
	}
	return printAnswers(cmd, listFlags{asJSON: asJSON}, "purges", listing.Purges(all.List()), nil)
}

package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/tenants"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func tenantsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "tenants", Short: "Show and change where tenants' messages are stored", Args: cobra.NoArgs}
	cmd.AddCommand(tenantsListCommand(a), tenantsSwitchCommand(a))
	return cmd
}

func tenantsListCommand(a *app) *cobra.Command {
	var list listFlags
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List each tenant's place, as the store has recorded it and as it is configured",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withStore(func(in *installation.Installation, database store.Store) error {
				placements, err := tenants.List(cmd.Context(), database, in.Tenants)
				if err != nil {
					return err
				}
				return printPage(cmd, list, "tenants with an entry or a place of their own", listing.Tenants(placements...), listing.Tenant.Point)
			})
		},
	}
	list.register(cmd)
	cmd.Flag("limit").Usage = "show the last `N`, by tenant; 0 is all"
	return cmd
}

func tenantsSwitchCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "switch TENANT",
		Short: "Store a tenant's new messages where the configuration says",
		Long: `Store a tenant's new messages where the configuration says, on every worker at once.
They wait in the inbox for about ten seconds. What is stored stays where it is, and still counts
in lists, in retention and against duplicates. This can be interrupted and repeated; it also
forgets the tenant's earlier places once they have none of its messages.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			tenant, err := parseTenant(args[0])
			if err != nil {
				return usage.Mark(err)
			}
			return a.withStore(func(in *installation.Installation, database store.Store) error {
				placement, err := tenants.Switch(cmd.Context(), database, in.Tenants, tenant, func(to store.Place) {
					tell(cmd.ErrOrStderr(), "switching tenant %s to %s; its messages wait in the inbox until every worker has heard of it", tenant, to)
				})
				if err != nil {
					return err
				}
				return table.Print(cmd.OutOrStdout(), asJSON, 0, listing.Tenants(placement))
			})
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

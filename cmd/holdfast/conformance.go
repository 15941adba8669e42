package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

func conformanceCommand(a *app) *cobra.Command {
	var list listFlags
	var filter fleet.TrafficFilter
	var broker string
	cmd := &cobra.Command{
		Use:   "conformance",
		Short: "List the clients that have strayed from the conventions since the brokers started",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(broker, func(_ *installation.Installation, brokers *fleet.Fleet) error {
				report, paged, unreached := brokers.Traffic(cmd.Context(), filter, list.brokerPage())
				slices.Reverse(report.Nonconformers)
				err := printBrokerPage(cmd, list, "client has strayed", listing.Nonconformers(report.Nonconformers), paged, unreached)
				if advice := report.Advice(); !list.asJSON && len(advice) > 0 {
					tell(cmd.OutOrStdout(), "")
					for _, each := range advice {
						tell(cmd.OutOrStdout(), "%s: %s", each.Habit, each.Advice)
					}
				}
				if report.Incomplete {
					tell(cmd.ErrOrStderr(), "more clients have strayed than the brokers remember")
				}
				return err
			})
		},
	}
	parsedFlag(cmd, &filter.Tenant, "tenant", listing.ParseClientTenant, "only this `tenant`")
	cmd.Flags().StringVar(&filter.Search, "search", "", "only where the name or the client ID has this `text`, in any case")
	commandLineOnly(cmd, "search")
	brokerFlag(cmd, &broker)
	list.register(cmd)
	return cmd
}

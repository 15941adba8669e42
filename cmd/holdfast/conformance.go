package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

func conformanceCommand(a *app) *cobra.Command {
	var list listFlags
	var query traffic.Query
	var broker string
	cmd := &cobra.Command{
		Use:   "conformance",
		Short: "List the clients that have strayed from the conventions since the brokers started",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(broker, func(_ *installation.Installation, brokers *fleet.Fleet) error {
				report, end, unreached := brokers.Traffic(cmd.Context(), query, list.brokerPage())
				err := printBrokerPage(cmd, list, "client has strayed", listing.Nonconformers(report.Nonconformers), fleet.Paged{End: end}, unreached)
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
	parsedFlag(cmd, &query.Tenant, "tenant", listing.ParseClientTenant, "only this `tenant`")
	cmd.Flags().StringVar(&query.Search, "search", "", "only where the name or the client ID has this `text`, in any case")
	commandLineOnly(cmd, "search")
	brokerFlag(cmd, &broker)
	list.register(cmd)
	cmd.Flag("limit").Usage = "show the first `N`, by tenant and name; 0 is all"
	return cmd
}

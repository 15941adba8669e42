package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

func sizesCommand(a *app) *cobra.Command {
	var broker string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "sizes",
		Short: "Compare the sizes of messages since the brokers started with the limit",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(broker, func(_ *installation.Installation, brokers *fleet.Fleet) error {
				report, _, unreached := brokers.Traffic(cmd.Context(), fleet.TrafficFilter{}, fleet.Page{})
				if report.MaxPacketSize == 0 {
					return unreached
				}
				summary := listing.SizesOf(report)
				err := table.Print(cmd.OutOrStdout(), asJSON, 0, []listing.Sizes{summary})
				if !asJSON {
					tell(cmd.OutOrStdout(), "\n%s", summary.Recommendation)
				}
				return errors.Join(err, unreached)
			})
		},
	}
	brokerFlag(cmd, &broker)
	jsonFlag(cmd, &asJSON)
	return cmd
}

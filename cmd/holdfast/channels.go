package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

func channelsCommand(a *app) *cobra.Command {
	var list listFlags
	var filter model.ConsumerFilter
	var broker string
	cmd := &cobra.Command{
		Use:   "channels",
		Short: "Show each channel's floor, end and size, and its consumers' lag",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(broker, func(_ *installation.Installation, brokers *fleet.Fleet) error {
				return printChannels(cmd, brokers, filter, list)
			})
		},
	}
	list.register(cmd)
	cmd.Flag("limit").Usage = "show `N` consumers of each channel: its routes, and then those furthest behind; 0 is all"
	parsedFlag(cmd, &filter.Channel, "channel", checked(notEmpty), "only the channel with this `name`")
	cmd.Flags().StringVar(&filter.Search, "search", "", "only consumers whose name or client ID has this `text`, in any case")
	commandLineOnly(cmd, "channel", "search")
	brokerFlag(cmd, &broker)
	return cmd
}

func printChannels(cmd *cobra.Command, brokers *fleet.Fleet, filter model.ConsumerFilter, list listFlags) error {
	found, unreached := brokers.Channels(cmd.Context(), filter, list.brokerPage())
	err := printAnswers(cmd, listFlags{asJSON: list.asJSON}, "channels", listing.Channels(found.Channels), unreached)
	if len(found.Channels) == 0 {
		return err
	}
	consumers := listing.Consumers(found.Channels)
	if len(consumers) > 0 && !list.asJSON {
		_, gap := fmt.Fprintln(cmd.OutOrStdout())
		err = errors.Join(err, gap, table.Print(cmd.OutOrStdout(), false, 0, consumers))
	}
	list.endBrokerPage(cmd, "consumers", len(consumers), found.Paged)
	return err
}

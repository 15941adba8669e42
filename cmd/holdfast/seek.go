package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

func seekCommand(a *app) *cobra.Command {
	var request model.SeekRequest
	var list listFlags
	var broker string
	cmd := &cobra.Command{
		Use:     "seek CHANNEL --route ROUTE --to WHERE",
		Short:   "Move a consumer's position in a channel, on every broker",
		Example: "  holdfast seek telemetry --route telemetry --to 2h\n  holdfast seek telemetry --group billing --tenant 1 --to floor",
		Args:    oneArgument("the channel's name, such as telemetry"),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Channel = args[0]
			request.To = listing.SeekTarget(request.To, time.Now())
			if request.To == "" {
				return usage.Errorf("say where to go with --to: floor, end, an offset, an RFC 3339 time or a duration ago")
			}
			return a.withFleet(broker, func(in *installation.Installation, brokers *fleet.Fleet) error {
				isAppend := in.Channels[request.Channel].Type == config.ChannelAppend || config.IsBuiltInRoute(request.Channel)
				if isAppend && request.Route+request.Client+request.Group == "" {
					return usage.Errorf(`say whose position to move, with --route, --client or --group; "holdfast channels" lists them`)
				}
				moves, unreached := brokers.Seek(cmd.Context(), request)
				return printAnswers(cmd, list, "moves", listing.Moves(moves), unreached)
			})
		},
	}
	cmd.Flags().StringVar(&request.Route, "route", "", "move the route with this `name`")
	cmd.Flags().StringVar(&request.Client, "client", "", "move the session with this client `ID`")
	cmd.Flags().StringVar(&request.Group, "group", "", "move the shared group with this `name`")
	cmd.MarkFlagsMutuallyExclusive("route", "client", "group")
	parsedFlag(cmd, &request.Tenant, "tenant", listing.ParseClientTenant, "the `tenant` of the client or group, where several use its name")
	parsedFlag(cmd, &request.ClientName, "name", checked(notEmpty), "the `name` that the client signs in with, where several use its client ID")
	parsedFlag(cmd, &request.Filter, "filter", checked(notEmpty), "the group's `filter`, where several groups have its name")
	cmd.Flags().StringVar(&request.To, "to", "", "`where`: floor, end, an offset, an RFC 3339 time or a duration ago")
	cmd.Flags().BoolVar(&request.Discard, "discard", false, "allow a route to move forward; what it skips is never stored")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "print the move and how many records it would skip, and move nothing")
	commandLineOnly(cmd, "name", "filter")
	brokerFlag(cmd, &broker)
	jsonFlag(cmd, &list.asJSON)
	return cmd
}

package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func commandsCommand(a *app) *cobra.Command {
	var list listFlags
	var filter devices.CommandFilter
	var history bool
	cmd := &cobra.Command{
		Use:     "commands",
		Short:   "List the devices' commands and their states, oldest first",
		Example: "  holdfast commands --state pending\n  holdfast commands --tenant 1 --device pump-1 --limit 1 --history",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withDevices(func(service *devices.Service) error {
				source := func(page paging.Request, add addRow) error {
					filter.Page = page
					return service.Commands(cmd.Context(), filter, func(c store.Command) error { return add(listing.Command(c), c.Point()) })
				}
				if history && !list.asJSON {
					return printHistories(cmd, list, source)
				}
				return streamPage(cmd, list, "commands", source)
			})
		},
	}
	list.register(cmd)
	list.orderFlag(cmd)
	parsedFlag(cmd, &filter.Tenant, "tenant", parseTenant, "only this `tenant`")
	parsedFlag(cmd, &filter.Device, "device", checked(notEmpty), "only the tenant's device with this `name`")
	parsedFlag(cmd, &filter.State, "state", checked(notEmpty), "only this `state`, such as pending or unknown")
	parsedFlag(cmd, &filter.ID, "id", checked(notEmpty), "only this `ID`")
	timeFlag(cmd, &filter.Since, "since", "only what arrived from this `time` on: RFC 3339, a date, or a duration ago")
	timeFlag(cmd, &filter.Until, "until", "only what arrived before this `time`")
	cmd.Flags().BoolVar(&history, "history", false, "show each command in full, with its payload and history")
	commandLineOnly(cmd, "state") // HOLDFAST_STATE names a processor group's database
	cmd.AddCommand(commandsCancelCommand(a))
	return cmd
}

func printHistories(cmd *cobra.Command, list listFlags, source pageSource) error {
	rows, end, err := list.read(source, func(row table.Row) error {
		command, _ := row.(listing.Command)
		return table.PrintDetails(cmd.OutOrStdout(), command.Details())
	})
	if err == nil {
		list.endPage(cmd, "commands", rows, end)
	}
	return err
}

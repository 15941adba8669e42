package main

import (
	"github.com/spf13/cobra"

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
			filter.Limit = list.limit
			return a.withDevices(func(service *devices.Service) error {
				if history && !list.asJSON {
					return printHistories(cmd, service, filter, list)
				}
				return streamRows(cmd, list, "commands", func(rows *table.List) error {
					return service.Commands(cmd.Context(), filter, func(c store.Command) error { return rows.Add(listing.Command(c)) })
				})
			})
		},
	}
	list.register(cmd)
	parsedFlag(cmd, &filter.Tenant, "tenant", parseTenant, "only this `tenant`")
	parsedFlag(cmd, &filter.Device, "device", checked(notEmpty), "only the tenant's device with this `name`")
	parsedFlag(cmd, &filter.State, "state", checked(notEmpty), "only this `state`, such as pending or unknown")
	parsedFlag(cmd, &filter.ID, "id", checked(notEmpty), "only this `ID`")
	parsedFlag(cmd, &filter.Since, "since", parseTime, "only what arrived from this `time` on: RFC 3339, a date, or a duration ago")
	parsedFlag(cmd, &filter.Until, "until", parseTime, "only what arrived before this `time`")
	cmd.Flags().BoolVar(&history, "history", false, "show each command in full, with its payload and history")
	commandLineOnly(cmd, "state") // HOLDFAST_STATE names a processor group's database
	cmd.AddCommand(commandsCancelCommand(a))
	return cmd
}

func printHistories(cmd *cobra.Command, service *devices.Service, filter devices.CommandFilter, list listFlags) error {
	var count int
	err := service.Commands(cmd.Context(), filter, func(c store.Command) error {
		count++
		return table.PrintDetails(cmd.OutOrStdout(), listing.Command(c).Details())
	})
	if err == nil {
		list.remark(cmd, count, "commands")
	}
	return err
}

package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func devicesCommand(a *app) *cobra.Command {
	var list listFlags
	var filter devices.DeviceFilter
	cmd := &cobra.Command{
		Use:     "devices",
		Short:   "List each device that has connected: whether it is online, where, and when it last sent",
		Example: "  holdfast devices --tenant 1 --offline\n  holdfast devices --silent 1h --json --limit 0",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withDevices(func(service *devices.Service) error { return printDevices(cmd, service, filter, list) })
		},
	}
	list.register(cmd)
	cmd.Flag("limit").Usage = "show the first `N`, by tenant and name; 0 is all"
	parsedFlag(cmd, &filter.Tenant, "tenant", parseTenant, "only this `tenant`")
	cmd.Flags().StringVar(&filter.Search, "search", "", "only names that have this `text`, in any case")
	cmd.Flags().BoolVar(&filter.Online, "online", false, "only those that are connected")
	cmd.Flags().BoolVar(&filter.Offline, "offline", false, "only those that are not")
	cmd.Flags().StringVar(&filter.Broker, "broker", "", "only those that are on the broker with this `name`, or were there last")
	cmd.Flags().StringVar(&filter.Role, "role", "", "only this `role`")
	parsedFlag(cmd, &filter.SilentFor, "silent", parsePositiveDuration, "only those that have sent nothing for this `duration`")
	cmd.Flags().BoolVar(&filter.Overdue, "overdue", false, "only those that have sent nothing for longer than their role's expect")
	return cmd
}

func printDevices(cmd *cobra.Command, service *devices.Service, filter devices.DeviceFilter, list listFlags) error {
	list.order = paging.Ascending
	return streamPage(cmd, list, "devices", func(page paging.Request, add addRow) error {
		return service.Devices(cmd.Context(), filter.On(page), func(d devices.Device) error { return add(listing.Device(d), d.Point()) })
	})
}

// withDevices is with for a command on devices and their commands.
func (a *app) withDevices(use func(*devices.Service) error) error {
	return a.withStore(func(in *installation.Installation, database store.Store) error {
		service, err := devices.New(in.Config, database)
		if err != nil {
			return err
		}
		return use(service)
	})
}

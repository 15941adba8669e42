package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

func commandsCancelCommand(a *app) *cobra.Command {
	var selection devices.Selection
	var list listFlags
	var by string
	var confirmed bool
	cmd := &cobra.Command{
		Use:   "cancel [ID...]",
		Short: "Keep pending commands from being sent",
		Long: `Cancel the commands with these IDs, or with --tenant and --device all that are pending for a device.
The exit status is 1 if the device has or may get one of them, because it was sent already.`,
		Example: "  holdfast commands cancel 0199f3a2-7c1e-7b52-9a40-5d1c8e2f6b37\n  holdfast commands cancel --tenant 1 --device pump-1 --yes",
		Args:    cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			selection.IDs = append(selection.IDs, args...)
			return a.withDevices(func(service *devices.Service) error {
				selected, err := service.Select(cmd.Context(), selection)
				if err != nil {
					return err
				}
				if len(selection.IDs) == 0 && len(selected) > 1 && !confirmed {
					return usage.Errorf("this cancels all %d pending commands of %q; add --yes to do it", len(selected), selected[0].Device)
				}
				if id, count := devices.SharedID(selected); count > 0 && !confirmed {
					return usage.Errorf("%d pending commands have the ID %.60q; add --yes to cancel them all, or cancel one of them in the console", count, id)
				}
				cancellations, err := service.Cancel(cmd.Context(), selected, cmp.Or(by, operatorName()))
				if err != nil {
					return err
				}
				return cmp.Or(printRows(cmd, list, "pending commands", listing.Cancellations(cancellations)), devices.TooLate(cancellations))
			})
		},
	}
	cmd.Flags().StringArrayVar(&selection.IDs, "id", nil, "a command's `ID`, as in an argument; may be repeated")
	parsedFlag(cmd, &selection.Tenant, "tenant", parseTenant, "the device's `tenant`")
	parsedFlag(cmd, &selection.Device, "device", checked(notEmpty), "the device's `name`")
	cmd.Flags().BoolVar(&confirmed, "yes", false, "do it, where a device or an ID has several pending commands")
	parsedFlag(cmd, &by, "by", parseOperator, "the `name` to record; by default this machine's user and host")
	jsonFlag(cmd, &list.asJSON)
	commandLineOnly(cmd, "id", "device", "yes")
	return cmd
}

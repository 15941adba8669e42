package main

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
)

const workersNote = `Workers are not asked. Each takes up the routes in its own files within a few seconds, and
the list of brokers at SIGHUP. A change under store, or of a tenant's place or keep, needs their restart.`

func reloadCommand(a *app) *cobra.Command {
	var broker string
	cmd := &cobra.Command{
		Use:   "reload",
		Short: "Have the brokers read their configuration and certificates again",
		Long: `Each broker reads its own files again, and applies routes, new channels, roles, limits,
tenants, sign-in settings and certificates while its clients stay connected. One that finds a
fault changes nothing, and says why. SIGHUP does the same for one process.
` + workersNote,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(broker, func(_ *installation.Installation, brokers *fleet.Fleet) error {
				answers, err := brokers.Reload(cmd.Context())
				for _, answer := range answers {
					if answer.Err == nil {
						tell(cmd.OutOrStdout(), "broker %s reloaded; changed: %s", answer.Broker, cmp.Or(strings.Join(answer.Value.Changed, ", "), "no setting"))
					}
				}
				tell(cmd.ErrOrStderr(), "%s", workersNote)
				return err
			})
		},
	}
	brokerFlag(cmd, &broker)
	return cmd
}

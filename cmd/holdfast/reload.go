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
Then it waits a few seconds for dedupe to take up the routes and their read rules.
` + workersNote,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withFleet(broker, func(in *installation.Installation, brokers *fleet.Fleet) error {
				answers, err := brokers.Reload(cmd.Context())
				for _, answer := range answers {
					if answer.Err == nil {
						tell(cmd.OutOrStdout(), "broker %s reloaded; changed: %s", answer.Broker, cmp.Or(strings.Join(answer.Value.Changed, ", "), "no setting"))
					}
				}
				if err == nil && broker == "" {
					tellRoutes(cmd, in.AwaitRoutes(cmd.Context()))
				}
				tell(cmd.ErrOrStderr(), "%s", workersNote)
				return err
			})
		},
	}
	brokerFlag(cmd, &broker)
	return cmd
}

func tellRoutes(cmd *cobra.Command, standing installation.RouteStanding) {
	switch standing {
	case installation.RoutesTaken:
		tell(cmd.OutOrStdout(), "dedupe has the routes and their read rules")
	case installation.RoutesNotTaken:
		tell(cmd.ErrOrStderr(), "warning: dedupe still has other routes or read rules than this configuration; give it the same files, and see its log")
	case installation.RoutesUnknown:
	}
}

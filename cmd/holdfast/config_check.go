package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
)

func configCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "config", Short: "Check the configuration, and try it on a message", Args: cobra.NoArgs}
	cmd.AddCommand(configTryCommand(a), &cobra.Command{
		Use:   "check",
		Short: "Report every fault of the configuration, and warn of what is unlikely to be meant",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.with(func(in *installation.Installation) error {
				if err := in.Check(); err != nil {
					return err
				}
				tellWarnings(cmd, in.Warnings)
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "the configuration is valid (brokers: %d, channels: %d, routes: %d, roles: %d)\n",
					len(in.Brokers), len(in.Channels), len(in.Routes), len(in.Roles))
				return err
			})
		},
	})
	return cmd
}

func tellWarnings(cmd *cobra.Command, warnings config.Problems) {
	for _, warning := range warnings {
		tell(cmd.ErrOrStderr(), "warning: %s", warning)
	}
}

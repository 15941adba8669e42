package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

func (a *app) configCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "config", Short: "Check the configuration", Args: cobra.NoArgs}
	cmd.AddCommand(&cobra.Command{
		Use:   "check",
		Short: "Report every fault of the configuration, and warn of what is unlikely to be meant",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.with(func(in *installation) error {
				if err := checkStoreURL(in.Store.URL); err != nil {
					return err
				}
				if err := in.checkAuthFiles(); err != nil {
					return err
				}
				tellWarnings(cmd, in.warnings)
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "the configuration is valid (brokers: %d, channels: %d, routes: %d, roles: %d)\n",
					len(in.Brokers), len(in.Channels), len(in.Routes), len(in.Roles))
				return err
			})
		},
	})
	return cmd
}

// checkAuthFiles does without ca.pem, which a configuration may be older than.
func (in *installation) checkAuthFiles() error {
	caFile := pki.FilesOf(in.dir.PKI(), pki.Admin()).CA
	if _, err := os.Stat(caFile); err != nil {
		caFile = ""
	}
	if err := broker.CheckAuth(in.Auth, caFile); err != nil {
		return usage(err)
	}
	return nil
}

func tellWarnings(cmd *cobra.Command, warnings config.Problems) {
	for _, warning := range warnings {
		tell(cmd.ErrOrStderr(), "warning: %s", warning)
	}
}

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/setup"
)

func (a *app) certsIssueCommand() *cobra.Command {
	var id pki.Identity
	var hosts []string
	var force bool
	cmd := &cobra.Command{
		Use:     "issue NAME --tenant TENANT",
		Short:   "Write a certificate and its key to DIR/pki/TENANT",
		Example: "  holdfast certs issue sensor-1 --tenant 1\n  holdfast certs issue billing --tenant 1 --role application",
		Args:    oneArgument("the holder's name, such as sensor-1"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if id.Name = args[0]; id.Tenant == "" {
				return usagef("say whose certificate this is with --tenant, an integer or a UUID, as in --tenant 1")
			}
			return a.with(func(in *installation) error {
				files, err := setup.Issue(in.dir, in.Config, id, splitHosts(hosts), force)
				if err != nil {
					return err
				}
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "certificate  %s\nkey          %s\nCA           %s\n", files.Cert, files.Key, files.CA)
				return err
			})
		},
	}
	cmd.Flags().StringVar(&id.Tenant, "tenant", "", "the holder's `tenant`: an integer or a UUID")
	cmd.Flags().StringVar(&id.Role, "role", "device", "a `role` from the configuration")
	cmd.Flags().BoolVar(&force, "force", false, "replace the files of this name; the old certificate stays valid")
	hostsFlag(cmd, &hosts)
	return cmd
}

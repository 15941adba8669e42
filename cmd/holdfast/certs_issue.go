package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/credentials"
	"github.com/holdfast-mqtt/holdfast/internal/ops/setup"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

func certsIssueCommand(a *app) *cobra.Command {
	var asked setup.Issuance
	var namesFile string
	cmd := &cobra.Command{
		Use:   "issue NAME... --tenant TENANT",
		Short: "Write certificates and their keys to DIR/pki/TENANT",
		Example: `  holdfast certs issue sensor-1 --tenant 1
  holdfast certs issue billing --tenant 1 --role application
  holdfast certs issue --names devices.txt --tenant 1 --lifetime 365d
  holdfast certs issue pump --tenant 1 --csr pump.csr`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 && namesFile == "" {
				return usage.Errorf("give one argument or more, or --names: the holder's name, such as sensor-1")
			}
			if asked.Tenant == "" {
				return usage.Errorf("say whose certificate this is with --tenant, an integer or a UUID, as in --tenant 1")
			}
			asked.Names, err = gatherNames(cmd, args, namesFile)
			if err != nil {
				return err
			}
			asked.Hosts = splitHosts(asked.Hosts)
			return a.withEditor(cmd, func(e *credentials.Editor) error {
				written, err := e.Certificates().Issue(cmd.Context(), asked)
				if err != nil {
					return err
				}
				return printWritten(cmd.OutOrStdout(), written)
			})
		},
	}
	cmd.Flags().StringVar(&asked.Tenant, "tenant", "", "the holder's `tenant`: an integer or a UUID")
	cmd.Flags().StringVar(&asked.Role, "role", "device", "a `role` from the configuration; with the tenant system, admin or viewer")
	requestFlag(cmd, &asked.PublicKey)
	cmd.Flags().BoolVar(&asked.Replace, "force", false, "replace the files of this name; the old certificate stays valid")
	cmd.Flags().BoolVar(&asked.SkipExisting, "skip-existing", false, "leave out the names that have a certificate")
	cmd.MarkFlagsMutuallyExclusive("force", "skip-existing")
	parsedFlag(cmd, &asked.Lifetime, "lifetime", parseSpan, "the `duration` until it expires, such as 90d (default ten years)")
	validFromFlag(cmd, &asked.ValidFrom)
	namesFlag(cmd, &namesFile)
	hostsFlag(cmd, &asked.Hosts)
	return cmd
}

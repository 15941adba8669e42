package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/credentials"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/setup"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

func certsRenewCommand(a *app) *cobra.Command {
	var asked setup.Renewal
	var namesFile string
	var all bool
	cmd := &cobra.Command{
		Use:   "renew [NAME...]",
		Short: "Give certificates in DIR/pki a new life, with the keys that they have",
		Example: `  holdfast certs renew sensor-1 --tenant 1
  holdfast certs renew pump --tenant 1 --csr pump.csr
  holdfast certs renew --tenant system
  holdfast certs renew --within 30d`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			asked.Names, err = gatherNames(cmd, args, namesFile)
			if err != nil {
				return err
			}
			switch named := len(asked.Names) > 0; {
			case named && all:
				return usage.Errorf("give names or --all, not both")
			case named && asked.Tenant == "":
				return usage.Errorf("say whose certificate this is with --tenant, as in --tenant 1")
			case !all && asked.Tenant == "" && asked.Within == 0:
				return usage.Errorf("say which to renew: NAME --tenant 1, --tenant system for Holdfast's own, --within 30d, or --all")
			}
			asked.Hosts, asked.Began = splitHosts(asked.Hosts), time.Now()
			return a.withEditor(cmd, func(e *credentials.Editor) error {
				e.FetchOrWarn(cmd.Context())
				renewed, err := e.Certificates().Renew(cmd.Context(), asked)
				if err != nil {
					return err
				}
				for _, revoked := range renewed.Revoked {
					tell(cmd.ErrOrStderr(), "%v", revoked)
				}
				return errors.Join(printWritten(cmd.OutOrStdout(), renewed.Written), errors.Join(renewed.Unusable...))
			})
		},
	}
	parsedFlag(cmd, &asked.Tenant, "tenant", listing.ParseOwner, "the `tenant` of the names; without names, all of its certificates")
	parsedFlag(cmd, &asked.Within, "within", parseSpan, "only those that have expired, or will within this `duration`")
	parsedFlag(cmd, &asked.Lifetime, "lifetime", parseSpan, "the `duration` until they expire (default as long as before)")
	cmd.Flags().BoolVar(&all, "all", false, "every certificate that is not revoked")
	cmd.Flags().BoolVar(&asked.NewKey, "new-key", false, "replace the keys too; only those that are in DIR/pki")
	requestFlag(cmd, &asked.PublicKey)
	cmd.MarkFlagsMutuallyExclusive("new-key", "csr")
	validFromFlag(cmd, &asked.ValidFrom)
	namesFlag(cmd, &namesFile)
	hostsFlag(cmd, &asked.Hosts)
	return cmd
}

package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/credentials"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

func certsListCommand(a *app) *cobra.Command {
	var list listFlags
	var tenant, state string
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the certificates in DIR/pki and the revocations, oldest first",
		Example: "  holdfast certs list --tenant 1\n  holdfast certs list --state expiring --limit 0",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withEditor(cmd, func(e *credentials.Editor) error {
				entries, err := pki.List(e.Dir.PKI())
				if err != nil {
					return usage.Mark(err)
				}
				e.FetchOrWarn(cmd.Context())
				return printPage(cmd, list, "certificates", listing.Certificates(entries, e.Registry, tenant, state, time.Now()), listing.Certificate.Point)
			})
		},
	}
	list.register(cmd)
	list.orderFlag(cmd)
	parsedFlag(cmd, &tenant, "tenant", listing.ParseOwner, "only this `tenant`")
	parsedFlag(cmd, &state, "state", checked(listing.CheckCertificateState), "only this `state`: valid, expiring, expired, revoked or unusable")
	return cmd
}

package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/listing"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
)

func (a *app) certsListCommand() *cobra.Command {
	var list listFlags
	var tenant string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the certificates in DIR/pki, oldest first",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			entries, err := pki.List(config.Dir(a.dir).PKI())
			if err != nil {
				return usage(err)
			}
			return printRows(cmd, list, "certificates", listing.Certificates(entries, tenant))
		},
	}
	list.register(cmd)
	parsedFlag(cmd, &tenant, "tenant", parseOwner, "only this `tenant`")
	return cmd
}

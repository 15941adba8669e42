package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/credentials"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

var oneUserName = oneArgument("the user name, such as pump-7")

func credentialsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "credentials", Short: "Add, list, change and remove user names with passwords", Args: cobra.NoArgs}
	cmd.AddCommand(credentialsAddCommand(a), credentialsListCommand(a), credentialsChangeCommand(a), credentialsRemoveCommand(a))
	return cmd
}

func credentialsListCommand(a *app) *cobra.Command {
	var list listFlags
	var tenant string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the credentials, the latest change last",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withEditor(cmd, func(e *credentials.Editor) error {
				e.FetchOrWarn(cmd.Context())
				return printPage(cmd, list, "credentials", listing.Credentials(e.Registry, tenant, time.Now()), listing.Credential.Point)
			})
		},
	}
	list.register(cmd)
	parsedFlag(cmd, &tenant, "tenant", listing.ParseOwner, "only this `tenant`")
	return cmd
}

func credentialsRemoveCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "remove USER",
		Short: "Remove a credential, and end its connections on every broker",
		Args:  oneUserName,
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withEditor(cmd, func(e *credentials.Editor) error { return e.Remove(cmd.Context(), args[0]) })
		},
	}
}

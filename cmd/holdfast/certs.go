package main

import "github.com/spf13/cobra"

func (a *app) certsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "certs", Short: "Issue and list certificates", Args: cobra.NoArgs}
	cmd.AddCommand(a.certsIssueCommand(), a.certsListCommand())
	return cmd
}

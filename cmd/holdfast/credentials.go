package main

import "github.com/spf13/cobra"

func (a *app) credentialsCommand() *cobra.Command {
	return &cobra.Command{Use: "credentials", Hidden: true}
}

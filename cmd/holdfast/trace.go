package main

import "github.com/spf13/cobra"

func (a *app) traceCommand() *cobra.Command { return &cobra.Command{Use: "trace", Hidden: true} }

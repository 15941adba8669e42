package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/node"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

func ingestCommand(a *app) *cobra.Command {
	return workerCommand(a, node.Ingest, "Run one worker that moves messages from the brokers to the inbox")
}

func dedupeCommand(a *app) *cobra.Command {
	return workerCommand(a, node.Dedupe, "Run one worker that moves messages from the inbox to messages or failed")
}

func heartbeatCommand(a *app) *cobra.Command {
	return workerCommand(a, node.Heartbeat, "Run one worker that retries stalled batches, applies retention and sends canaries")
}

func dispatchCommand(a *app) *cobra.Command {
	return workerCommand(a, node.Dispatch, "Run one worker that hands commands to their devices; heartbeat runs one too")
}

func workerCommand(a *app, role node.Role, short string) *cobra.Command {
	cmd := &cobra.Command{Use: string(role), Short: short, Args: cobra.NoArgs}
	flags := newServeFlags(cmd, role)
	parsedFlag(cmd, &flags.Name, "name", checked(config.CheckName), "this worker's own `name`, the same at every start (default: the host's name)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if flags.Name == "" {
			host, err := os.Hostname()
			flags.Name, _, _ = strings.Cut(host, ".")
			if err != nil || config.CheckName(flags.Name) != nil {
				return usage.Errorf("the host's name %q cannot name a worker; give one with --name", host)
			}
		}
		return a.serve(cmd, flags, nil)
	}
	return cmd
}

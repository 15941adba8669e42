package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/audit"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

func traceCommand(a *app) *cobra.Command {
	query := audit.Query{Timeout: audit.DefaultTimeout}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "trace ID --tenant TENANT",
		Short: "Show when and where a message arrived, each copy of it, and where it is now",
		Long: `Show when and where a message arrived, each copy of it, and where it is now.
For a command, show its copies, its state and its history.
The exit status is 1 if no copy is found. A negative ID goes last, after "--".`,
		Example: "  holdfast trace 0199f3a2-7c1e-7b52-9a40-5d1c8e2f6b37 --tenant 1\n  holdfast trace 42 --tenant 1 --since 2h",
		Args:    oneArgument("the message's ID, or a command's"),
		RunE: func(cmd *cobra.Command, args []string) error {
			query.ID = args[0]
			if query.Tenant == "" {
				return usage.Errorf("say whose message it is with --tenant; an ID is unique only within its tenant")
			}
			return a.withAuditSources(func(sources audit.Sources) error {
				trail, err := audit.Trace(cmd.Context(), sources, query)
				switch {
				case err != nil:
					return err
				case asJSON:
					err = table.WriteJSON(cmd.OutOrStdout(), trail)
				default:
					err = trail.Print(cmd.OutOrStdout())
				}
				return cmp.Or(err, trail.Err())
			})
		},
	}
	parsedFlag(cmd, &query.Tenant, "tenant", parseTenant, "the message's `tenant`")
	parsedFlag(cmd, &query.Since, "since", parseTime, "only what arrived from this `time` on: a date, a time in UTC, or a duration ago")
	parsedFlag(cmd, &query.Until, "until", parseTime, "only what arrived before this `time`")
	parsedFlag(cmd, &query.Timeout, "timeout", parseTimeout, "search the journals, and then the inbox, for this `duration` each")
	jsonFlag(cmd, &asJSON)
	return cmd
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/audit"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

func auditCommand(a *app) *cobra.Command {
	var options audit.Options
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Account for each record that the brokers hold for a route",
		Long: `Give one state to each record that the brokers hold for a route: stored, a duplicate, failed,
waiting, discarded, or removed by retention. It changes nothing, and runs beside live traffic.
Commands that were published are accounted for too, in a table of their own.
The exit status is 1 if a record has no state, a broker lacks a configured route, or a broker or
the store does not answer.`,
		Example: "  holdfast audit\n  holdfast audit --broker a --route telemetry --since 24h",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withAuditSources(func(sources audit.Sources) error { return runAudit(cmd, audit.Run, sources, options, asJSON) })
		},
	}
	brokerFlag(cmd, &options.Broker)
	cmd.Flags().StringVar(&options.Route, "route", "", "only the route with this `name`")
	parsedFlag(cmd, &options.Since, "since", parseTime, "only what arrived from this `time` on: a date, a time in UTC, or a duration ago")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) withAuditSources(use func(audit.Sources) error) error {
	return a.with(func(in *installation.Installation) error {
		sources, err := in.OpenSources()
		if err == nil {
			err = use(sources.ForAudit())
		}
		if is[audit.QueryError](err) {
			return usage.Mark(err)
		}
		return err
	})
}

type auditRun func(context.Context, audit.Sources, audit.Options) (audit.Report, error)

// runAudit prints each record with no state as it is found, and the report last.
func runAudit(cmd *cobra.Command, run auditRun, sources audit.Sources, options audit.Options, asJSON bool) error {
	out, progress := cmd.OutOrStdout(), progressLine{enabled: isatty.IsTerminal(os.Stderr.Fd())}
	missing := table.New(out, asJSON)
	options.OnProgress = progress.show
	options.OnMissing = func(record audit.Copy) error {
		progress.clear()
		return missing.Add(record)
	}
	options.OnRepaired = options.OnMissing
	report, err := run(cmd.Context(), sources, options)
	progress.clear()
	err = cmp.Or(err, missing.Flush())
	switch {
	case err != nil:
		return err
	case asJSON:
		err = table.WriteJSON(out, report)
	default:
		if missing.Len() > 0 {
			_, err = fmt.Fprintln(out)
		}
		err = cmp.Or(err, report.Print(out))
	}
	return cmp.Or(err, report.Err())
}

package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/status"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

func statusCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is up, each route's backlog and lag, and the cause of any trouble",
		Long: `Show what is up and in which version, each route's backlog and lag, and the cause of any trouble.
The exit status is 0 even when the verdict is "degraded"; scripts use "holdfast health".`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := a.report(cmd.Context())
			switch {
			case err != nil:
				return err
			case asJSON:
				return table.WriteJSON(cmd.OutOrStdout(), report)
			default:
				return report.Print(cmd.OutOrStdout())
			}
		},
	}
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) report(ctx context.Context) (report status.Report, err error) {
	err = a.with(func(in *installation.Installation) error {
		sources, err := in.OpenSources()
		if err != nil {
			return err
		}
		report = status.Gather(ctx, sources.ForStatus())
		return ctx.Err()
	})
	return report, err
}

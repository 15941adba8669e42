package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/restore"
)

func restoreCommand(a *app) *cobra.Command {
	var job restore.Job
	cmd := &cobra.Command{
		Use:   "restore PATH",
		Short: "Put back what is lost from an archive, and bring the store up to date from the journals",
		Long: `Check the whole archive, and then go through these parts:
  files     write the configuration, certificates and keys that are missing
  journals  restore the journal of each broker that has none here and does not answer
  store     restore the store, if it is empty
  replay    add to the store what the journals have, and apply their purges
A journal that has survived is never replaced. The exit status is 1 if one does not reach back to the backup.`,
		Example: "  holdfast restore today.tar.zst\n  holdfast restore today.tar.zst --only store,replay --overwrite",
		Args:    oneArgument("the archive's path"),
		RunE: func(cmd *cobra.Command, args []string) error {
			report := newReporter(cmd)
			defer report.line.clear()
			job.Path, job.Source, job.Log = args[0], a.source(), a.log
			job.PartsNamed = cmd.Flags().Changed("only")
			job.Reporter, job.Keys.Ask = report, passphrasePrompt(cmd, report)
			return job.Run(cmd.Context())
		},
	}
	keyFlags(cmd, &job.Keys)
	cmd.Flags().StringSliceVar(&job.Only, "only", restore.Parts(), "the `parts` to go through")
	cmd.Flags().StringVar(&job.Broker, "broker", "", "restore no journal but that of the broker with this `name`")
	cmd.Flags().BoolVar(&job.Overwrite, "overwrite", false, "restore into a store that is not empty: set an SQLite file aside, or add to MongoDB what it lacks")
	cmd.Flags().BoolVar(&job.OverwriteFiles, "overwrite-files", false, "replace configuration, certificates and keys that differ, and keep the old ones in a folder")
	return cmd
}

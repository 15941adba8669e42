package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

func salvageCommand(a *app) *cobra.Command {
	var name string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "salvage --broker NAME",
		Short: "Recover what is readable in a damaged journal, and record what is not",
		Long: `Build a new journal from all that is readable in a stopped broker's damaged one, which is kept beside it.
Run this on the broker's host, as its user. It needs as much free space as the journal takes.`,
		Example: "  holdfast salvage --broker a",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.with(func(in *installation.Installation) error {
				chosen, err := in.OneBroker(name, "say whose journal to salvage, with --broker")
				if err != nil {
					return err
				}
				report, err := broker.Folders{}.Salvage(in.Dir.Journal(chosen), broker.Folders{}.Channels(in.Config))
				if err != nil {
					return err
				}
				if asJSON {
					return table.WriteJSON(cmd.OutOrStdout(), report)
				}
				return printSalvage(cmd.OutOrStdout(), report)
			})
		},
	}
	cmd.Flags().StringVar(&name, "broker", "", "the broker's `name`; not needed if the configuration has only one")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func printSalvage(out io.Writer, report model.Salvage) error {
	lines := []string{fmt.Sprintf("recovered %d records; the old journal is in %s", report.Recovered, report.Copy)}
	for _, file := range report.DamagedFiles {
		lines = append(lines, "damaged: "+file)
	}
	losses := report.LossLines()
	for _, loss := range losses {
		lines = append(lines, "lost: "+loss)
	}
	if len(losses) == 0 {
		lines = append(lines, "nothing is lost")
	}
	lines = append(lines, `start the broker, and run "holdfast verify --repair"`)
	_, err := fmt.Fprintln(out, strings.Join(lines, "\n"))
	return err
}

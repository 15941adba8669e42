package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func messagesDecodeCommand(a *app) *cobra.Command {
	var query store.Query
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "decode",
		Short: "Add body to the stored messages that lack it, after decode has been turned on",
		Long: `Add body to each selected message that has none, and whose route or read rule now has decode: true.
Nothing else of a message changes. This runs beside live traffic, and can be interrupted and repeated.`,
		Example: "  holdfast messages decode --tenant 1 --since 30d",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withQuery(cmd, &query, func(in *installation.Installation, database store.Store) error {
				if !in.DecodesAny() {
					return errors.New("no route or read rule has decode: true, so no message should have a body; turn it on first")
				}
				stats, err := database.Stats(cmd.Context())
				if err != nil {
					return err
				}
				progress := newReporter(cmd)
				decoded, err := dedupe.AddBodies(cmd.Context(), database, in.Routes, query, func(sofar dedupe.Decoded) {
					if time.Since(progress.shownAt) >= redrawPause {
						progress.show(fmt.Sprintf("looked at %d of the store's %d messages, and added %d bodies", sofar.Seen, stats.Messages, sofar.Added), 2*time.Second)
					}
				})
				progress.line.clear()
				return errors.Join(err, printDecoded(cmd, asJSON, decoded))
			})
		},
	}
	queryFlags(cmd, &query, "was stored")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func printDecoded(cmd *cobra.Command, asJSON bool, decoded dedupe.Decoded) error {
	if asJSON {
		return table.WriteJSON(cmd.OutOrStdout(), struct {
			Seen    int `json:"seen"`
			Added   int `json:"added"`
			Omitted int `json:"omitted"`
		}(decoded))
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "looked at %d messages: %d got a body, and %d cannot have one\n", decoded.Seen, decoded.Added, decoded.Omitted)
	return err
}

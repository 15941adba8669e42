package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func failedRetryCommand(a *app) *cobra.Command {
	var query store.FailedQuery
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "retry",
		Short: "Process failed messages again, under the routes' present settings",
		Long: `Process every selected entry of failed again, under the routes' present settings.
An entry goes only once messages has its message, so this can be interrupted and repeated.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withQuery(cmd, &query.Query, func(in *installation.Installation, database store.Store) error {
				if err := database.Check(cmd.Context()); err != nil {
					return err
				}
				// An entry may become a new tenant's first message.
				if err := database.AdoptPlaces(cmd.Context(), database.Configured(in.Tenants)); err != nil {
					return err
				}
				retried, err := dedupe.Retry(cmd.Context(), database, in.Routes, query)
				return errors.Join(err, printRetried(cmd, asJSON, retried))
			})
		},
	}
	failedQueryFlags(cmd, &query)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func printRetried(cmd *cobra.Command, asJSON bool, retried dedupe.Retried) error {
	if asJSON {
		return table.WriteJSON(cmd.OutOrStdout(), struct {
			Stored     int `json:"stored"`
			Duplicates int `json:"duplicates"`
			Failed     int `json:"failed"`
		}(retried))
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "%d stored, %d already stored, %d failed again\n", retried.Stored, retried.Duplicates, retried.Failed)
	return err
}

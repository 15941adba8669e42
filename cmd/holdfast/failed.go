package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func failedCommand(a *app) *cobra.Command {
	var list listFlags
	var query store.FailedQuery
	var dismissed bool
	cmd := &cobra.Command{
		Use:   "failed",
		Short: "List the messages that could not be stored, each with its cause and cure",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withQuery(cmd, &query.Query, func(_ *installation.Installation, database store.Store) error {
				if dismissed {
					return streamPage(cmd, list, "dismissed messages", func(page paging.Request, add addRow) error {
						return database.FindDismissals(cmd.Context(), query.On(page), func(d store.Dismissal, at paging.Point) error { return add(listing.Dismissal(d), at) })
					})
				}
				list.hints, list.mayShrink = listing.Hints(query.Query), true
				return streamPage(cmd, list, "failed messages", func(page paging.Request, add addRow) error {
					return database.FindFailed(cmd.Context(), query.On(page), func(f store.Failure, at paging.Point) error { return add(listing.Failure(f), at) })
				})
			})
		},
	}
	list.register(cmd)
	list.orderFlag(cmd)
	failedQueryFlags(cmd, &query)
	cmd.Flags().BoolVar(&dismissed, "dismissed", false, "list what has been dismissed instead, and by whom; times go by the dismissal")
	cmd.AddCommand(failedRetryCommand(a), failedDismissCommand(a))
	return cmd
}

func failedQueryFlags(cmd *cobra.Command, query *store.FailedQuery) {
	queryFlags(cmd, &query.Query, "failed")
	parsedFlag(cmd, &query.Reason, "reason", parseReason, "only this `reason`, such as missing_id")
	parsedFlag(cmd, &query.Position, "entry", store.ParsePosition, "only the entry with this `_id`, as --json prints it")
}

func parseReason(text string) (store.Reason, error) {
	if !slices.Contains(store.Reasons(), store.Reason(text)) {
		return "", fmt.Errorf("the reasons are %v", store.Reasons())
	}
	return store.Reason(text), nil
}

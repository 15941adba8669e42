package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func messagesCommand(a *app) *cobra.Command {
	var list listFlags
	var query store.Query
	var follow bool
	cmd := &cobra.Command{
		Use:     "messages",
		Short:   "List stored messages, oldest first",
		Example: "  holdfast messages --tenant 1 --topic '+/sensor-1/#' --since 15m\n  holdfast messages --follow --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if follow && !query.Until.IsZero() {
				return usage.Errorf("--follow has no end, and --until sets one; leave one out")
			}
			query.Limit = list.limit
			return a.withQuery(cmd, &query, func(_ *installation.Installation, database store.Store) error {
				return streamRows(cmd, list, "messages", func(rows *table.List) error {
					if !follow {
						return database.Messages(cmd.Context(), query, func(m store.Message) error { return rows.Add(listing.Message(m)) })
					}
					return database.Follow(cmd.Context(), query, func(m store.Message) error {
						return errors.Join(rows.Add(listing.Message(m)), rows.Flush())
					})
				})
			})
		},
	}
	list.register(cmd)
	queryFlags(cmd, &query, "was stored")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on with each new message, until interrupted")
	cmd.AddCommand(messagesDecodeCommand(a))
	return cmd
}

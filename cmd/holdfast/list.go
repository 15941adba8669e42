package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// listFlags are those of every command that prints a list.
type listFlags struct {
	asJSON bool
	limit  int
}

func (l *listFlags) register(cmd *cobra.Command) {
	l.limit = 50
	jsonFlag(cmd, &l.asJSON)
	parsedFlag(cmd, &l.limit, "limit", parseLimit, "show the latest `N`; 0 is all")
}

func jsonFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print one JSON object a line")
}

// remark explains a table that is empty or may be cut short.
func (l listFlags) remark(cmd *cobra.Command, rows int, what string) {
	switch {
	case l.asJSON:
	case rows == 0:
		tell(cmd.ErrOrStderr(), "no %s", what)
	case l.limit > 0 && rows >= l.limit:
		tell(cmd.ErrOrStderr(), "these are the latest %d; --limit 0 shows all", l.limit)
	}
}

func printRows[R table.Row](cmd *cobra.Command, l listFlags, what string, rows []R) error {
	if err := table.Print(cmd.OutOrStdout(), l.asJSON, l.limit, rows); err != nil {
		return err
	}
	l.remark(cmd, len(rows), what)
	return nil
}

// streamRows prints what fill adds, without holding the whole list.
func streamRows(cmd *cobra.Command, l listFlags, what string, fill func(*table.List) error) error {
	list := table.New(cmd.OutOrStdout(), l.asJSON)
	if err := errors.Join(fill(list), list.Flush()); err != nil {
		return err
	}
	if cmd.Context().Err() == nil {
		l.remark(cmd, list.Len(), what)
	}
	return nil
}

// queryFlags registers the filters that messages and failed share. When names the event that
// --since and --until refer to.
func queryFlags(cmd *cobra.Command, query *store.Query, when string) {
	parsedFlag(cmd, &query.Tenant, "tenant", parseTenant, "only this `tenant`")
	parsedFlag(cmd, &query.ID, "id", checked(notEmpty), "only this message `ID`")
	parsedFlag(cmd, &query.Topic, "topic", checked(filter.Check), "only topics that match this MQTT `filter`")
	parsedFlag(cmd, &query.Since, "since", parseTime, "only what "+when+" from this `time` on: RFC 3339, a date, or a duration ago")
	parsedFlag(cmd, &query.Until, "until", parseTime, "only what "+when+" before this `time`")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if !query.Until.IsZero() && !query.Since.Before(query.Until) {
			return errors.New("--since is not before --until, so nothing can match; a duration counts back from now")
		}
		return nil
	}
}

// printAnswers prints what some brokers said, and then fails for those that said nothing.
func printAnswers[R table.Row](cmd *cobra.Command, l listFlags, what string, rows []R, unreached error) error {
	if len(rows) == 0 && unreached != nil {
		return unreached
	}
	return errors.Join(printRows(cmd, l, what, rows), unreached)
}

package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

// listFlags are those of every command that prints a list.
type listFlags struct {
	asJSON bool
	limit  int
	order  paging.Order
	cursor string
	// walk is set before the command runs.
	walk paging.Walk
	// mayShrink says that the latest rows can be deleted while they are read, so a short page need not be the last.
	mayShrink bool
	// hints are shown if the list is empty.
	hints []string
}

func (l *listFlags) register(cmd *cobra.Command) {
	l.limit = 50
	jsonFlag(cmd, &l.asJSON)
	parsedFlag(cmd, &l.limit, "limit", parseLimit, "show the latest `N`; 0 is all")
	cmd.Flags().StringVar(&l.cursor, "cursor", "", "show the next page, by the `text` that the page before it ended with")
	commandLineOnly(cmd, "cursor")
	beforeRun(cmd, func() error { return l.resume(cmd) })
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

// printAnswers prints what some brokers said, and then fails for those that said nothing.
func printAnswers[R table.Row](cmd *cobra.Command, l listFlags, what string, rows []R, unreached error) error {
	if len(rows) == 0 && unreached != nil {
		return unreached
	}
	return errors.Join(printRows(cmd, l, what, rows), unreached)
}

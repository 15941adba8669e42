package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

func (l listFlags) brokerPage() fleet.Page { return fleet.Page{Walk: l.walk, Limit: l.limit} }

// printBrokerPage prints a page of what some brokers said, and then fails for those that said nothing.
func printBrokerPage[R table.Row](cmd *cobra.Command, l listFlags, what string, rows []R, paged fleet.Paged, unreached error) error {
	if len(rows) == 0 && unreached != nil {
		return unreached
	}
	err := table.Print(cmd.OutOrStdout(), l.asJSON, 0, rows)
	l.endBrokerPage(cmd, what, len(rows), paged)
	return errors.Join(err, unreached)
}

func (l listFlags) endBrokerPage(cmd *cobra.Command, what string, rows int, paged fleet.Paged) {
	for _, caveat := range paged.Caveats {
		tell(cmd.ErrOrStderr(), "%s", caveat)
	}
	l.endPage(cmd, what, rows, paged.End)
}

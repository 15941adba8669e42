package main

import (
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/processors"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func processorsCommand(a *app) *cobra.Command {
	list := listFlags{order: paging.Ascending}
	cmd := &cobra.Command{
		Use:   "processors",
		Short: "List the processor groups, with their instances, lag and messages set aside",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withStore(func(in *installation.Installation, database store.Store) error {
				groups, err := processors.List(cmd.Context(), database, in.Config)
				if err != nil {
					return err
				}
				return printPage(cmd, list, "processor group has made itself known", groups, processors.Group.Point)
			})
		},
	}
	list.register(cmd)
	// Whoever watches the groups by a script counts on getting all of them.
	list.limit = 0
	limit := cmd.Flag("limit")
	limit.Usage, limit.DefValue = "show only the first `N`, by name and state", ""
	commandLineOnly(cmd, "limit")
	cmd.AddCommand(processorsShowCommand(a), processorsRetryCommand(a), processorsDismissCommand(a), processorsResetCommand(a), processorsRemoveCommand(a))
	return cmd
}

// groupFlags are those of every command about one group.
type groupFlags struct {
	state  string
	asJSON bool
}

func (g *groupFlags) register(cmd *cobra.Command) {
	cmd.Args = oneArgument("the group's name")
	parsedFlag(cmd, &g.state, "state", checked(notEmpty), "the `database` with the group's state, or "+store.OwnState+" for the store's own")
	commandLineOnly(cmd, "state")
	jsonFlag(cmd, &g.asJSON)
}

func (g *groupFlags) choice(args []string) processors.Choice {
	return processors.Choice{Name: args[0], State: g.state}
}

func processorsShowCommand(a *app) *cobra.Command {
	var flags groupFlags
	cmd := &cobra.Command{
		Use:   "show GROUP",
		Short: "Show a group's instances, and its latest messages set aside with their errors",
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withStore(func(in *installation.Installation, database store.Store) error {
				group, err := processors.Show(cmd.Context(), database, in.Config, flags.choice(args))
				switch {
				case err != nil:
					return err
				case flags.asJSON:
					return table.WriteJSON(cmd.OutOrStdout(), group)
				}
				return group.Print(cmd.OutOrStdout())
			})
		},
	}
	flags.register(cmd)
	return cmd
}

func processorsRemoveCommand(a *app) *cobra.Command {
	var flags groupFlags
	var confirmed bool
	cmd := &cobra.Command{
		Use:   "remove GROUP --yes",
		Short: "Forget a group that is gone, so that retention no longer waits for it",
		Long: `Forget the report of a group that does not run, so that retention no longer waits for it.
The group's own state stays as it is. If it starts again, it makes itself known again.`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !confirmed {
				return usage.Errorf("retention may then delete messages that the group has not read; add --yes to do it")
			}
			return a.withStore(func(_ *installation.Installation, database store.Store) error {
				removed, err := processors.Remove(cmd.Context(), database, flags.choice(args))
				switch {
				case err != nil:
					return err
				case flags.asJSON:
					return table.WriteJSON(cmd.OutOrStdout(), removed)
				}
				tell(cmd.OutOrStdout(), "group %s is forgotten, and retention no longer waits for it", removed)
				return nil
			})
		},
	}
	flags.register(cmd)
	cmd.Flags().BoolVar(&confirmed, "yes", false, "do it")
	commandLineOnly(cmd, "yes")
	return cmd
}

package main

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

type sessionFlags struct {
	list   listFlags
	filter model.SessionFilter
	broker string
}

func (f sessionFlags) query() model.SessionQuery {
	return model.SessionQuery{Tenant: f.filter.Tenant, ClientID: f.filter.ClientID, Name: f.filter.Name}
}

// sessionCommand completes cmd. Its argument, if it takes one, is the client ID.
func sessionCommand(a *app, cmd *cobra.Command, run func(*cobra.Command, *fleet.Fleet, sessionFlags) error) *cobra.Command {
	var flags sessionFlags
	parsedFlag(cmd, &flags.filter.Tenant, "tenant", listing.ParseClientTenant, "only this `tenant`; anonymous is the clients without a login")
	parsedFlag(cmd, &flags.filter.Name, "name", checked(notEmpty), "only this `name` of a certificate or a credential")
	commandLineOnly(cmd, "name")
	brokerFlag(cmd, &flags.broker)
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
		flags.list.register(cmd)
		cmd.Flags().StringVar(&flags.filter.Search, "search", "", "only where the client ID or the name has this `text`, in any case, or the type is it")
		parsedFlag(cmd, &flags.filter.Type, "type", listing.ParseClientType, "only this `type`: device or application")
		cmd.Flags().BoolVar(&flags.filter.Warned, "warned", false, "only those with a warning")
		commandLineOnly(cmd, "search", "type", "warned")
	} else {
		jsonFlag(cmd, &flags.list.asJSON)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			flags.filter.ClientID = args[0]
		}
		return a.withFleet(flags.broker, func(_ *installation.Installation, brokers *fleet.Fleet) error { return run(cmd, brokers, flags) })
	}
	return cmd
}

func sessionsCommand(a *app) *cobra.Command {
	clientID := oneArgument(`a client ID, as "holdfast sessions" lists it`)
	cmd := sessionCommand(a, &cobra.Command{Use: "sessions", Short: "List, show, disconnect and remove the brokers' clients"}, listSessions)
	cmd.AddCommand(
		sessionCommand(a, &cobra.Command{Use: "list", Short: "List sessions, the latest last"}, listSessions),
		sessionCommand(a, &cobra.Command{Use: "show CLIENT-ID", Short: "Show a session with its subscriptions", Args: clientID}, showSession),
		sessionCommand(a, &cobra.Command{Use: "disconnect CLIENT-ID", Short: "End a client's connection; it may connect again", Args: clientID}, disconnectSession),
		sessionsRemoveCommand(a),
	)
	return cmd
}

func listSessions(cmd *cobra.Command, brokers *fleet.Fleet, flags sessionFlags) error {
	found, unreached := brokers.SessionPage(cmd.Context(), flags.filter, flags.list.brokerPage())
	slices.Reverse(found.Sessions)
	err := printBrokerPage(cmd, flags.list, "sessions", listing.Sessions(found.Sessions), found.Paged, unreached)
	if found.Warned > 0 && !flags.filter.Warned && found.Matched > len(found.Sessions) {
		tell(cmd.ErrOrStderr(), "sessions with a warning, on all pages: %d; --warned lists them", found.Warned)
	}
	return err
}

func showSession(cmd *cobra.Command, brokers *fleet.Fleet, flags sessionFlags) error {
	sessions, err := brokers.Find(cmd.Context(), flags.query())
	if flags.list.asJSON {
		return printAnswers(cmd, flags.list, "sessions", listing.Sessions(sessions), err)
	}
	for _, session := range sessions {
		err = errors.Join(err, table.PrintDetails(cmd.OutOrStdout(), listing.SessionDetails(session)))
	}
	return err
}

func disconnectSession(cmd *cobra.Command, brokers *fleet.Fleet, flags sessionFlags) error {
	sessions, unreached := brokers.Disconnect(cmd.Context(), flags.query())
	return printAnswers(cmd, flags.list, "connection to end: the client is offline", listing.Sessions(sessions), unreached)
}

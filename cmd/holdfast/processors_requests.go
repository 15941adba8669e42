package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/processors"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// lastCopy is the warning before anything that deletes messages set aside.
const lastCopy = "retention does not wait for a message that is set aside, so the group's copy may be the last"

func processorsRetryCommand(a *app) *cobra.Command {
	var flags groupFlags
	request := store.GroupRequest{Kind: store.RequestRetry}
	cmd := &cobra.Command{
		Use:   "retry GROUP",
		Short: "Give the messages that a group has set aside to its handler again",
		RunE:  func(cmd *cobra.Command, args []string) error { return a.askGroup(cmd, flags, args, request) },
	}
	flags.register(cmd)
	keyFlag(cmd, &request.Key)
	return cmd
}

func processorsDismissCommand(a *app) *cobra.Command {
	var flags groupFlags
	var confirmed bool
	request := store.GroupRequest{Kind: store.RequestDismiss}
	cmd := &cobra.Command{
		Use:   "dismiss GROUP --yes",
		Short: "Give up the messages that a group has set aside",
		RunE: func(cmd *cobra.Command, args []string) error {
			if !confirmed {
				return usage.Errorf("a dismissed message never takes effect in this group; %s; add --yes to do it", lastCopy)
			}
			return a.askGroup(cmd, flags, args, request)
		},
	}
	flags.register(cmd)
	keyFlag(cmd, &request.Key)
	cmd.Flags().BoolVar(&confirmed, "yes", false, "do it; a dismissal cannot be undone")
	commandLineOnly(cmd, "yes")
	return cmd
}

func processorsResetCommand(a *app) *cobra.Command {
	var flags groupFlags
	var confirmed bool
	request := store.GroupRequest{Kind: store.RequestReset}
	cmd := &cobra.Command{
		Use:   "reset GROUP --yes",
		Short: "Make a group read the store again",
		Long: `Make a group read the store again from its start, or from a new one. Its marks stay, so only
messages that have not taken effect reach the handler, and it cannot reach back beyond the marks' bound.
--forget drops the marks and what is set aside, so that every message takes effect again.
A message that is set aside is then lost if retention has deleted it from the store.
A group that does not run takes the tenants and the topic of the next instance that starts.`,
		Example: "  holdfast processors reset billing --start 2026-03-01 --yes",
		RunE: func(cmd *cobra.Command, args []string) error {
			request.KeepStart = !cmd.Flags().Changed("start")
			switch {
			case confirmed:
				return a.askGroup(cmd, flags, args, request)
			case request.Forget:
				return usage.Errorf("every message from the group's start on then takes effect again, also those that already have, and what is set aside is dropped; %s; add --yes to do it", lastCopy)
			}
			return usage.Errorf("the group then reads the store again, and leaves out whatever was received before its start; add --yes to do it")
		},
	}
	flags.register(cmd)
	parsedFlag(cmd, &request.Since, "start", parseGroupStart, "the new start: oldest, end, or the `time` of receipt; by default it stays")
	cmd.Flags().BoolVar(&request.Forget, "forget", false, "drop the marks and what is set aside, so that every message takes effect again")
	cmd.Flags().BoolVar(&confirmed, "yes", false, "do it; a reset cannot be undone")
	commandLineOnly(cmd, "start", "forget", "yes")
	return cmd
}

func keyFlag(cmd *cobra.Command, key *string) {
	parsedFlag(cmd, key, "key", processors.ParseKey, "only the message with this `key`, as \"processors show\" prints it")
	commandLineOnly(cmd, "key")
}

// parseGroupStart gives the zero time for the oldest message.
func parseGroupStart(text string) (time.Time, error) {
	switch text {
	case "oldest":
		return time.Time{}, nil
	case "end":
		return time.Now().UTC(), nil
	}
	start, err := parseTime(text)
	switch {
	case err != nil:
		return start, fmt.Errorf("%w; or write oldest or end", err)
	case start.After(time.Now()):
		return start, errors.New("it lies in the future, and the group would leave out every message until then; write end for now")
	}
	return start, nil
}

func (a *app) askGroup(cmd *cobra.Command, flags groupFlags, args []string, request store.GroupRequest) error {
	return a.withStore(func(_ *installation.Installation, database store.Store) error {
		receipt, err := processors.Send(cmd.Context(), database, flags.choice(args), request, processors.Patience)
		switch {
		case err != nil:
			return err
		case flags.asJSON:
			return table.WriteJSON(cmd.OutOrStdout(), receipt)
		}
		tell(cmd.OutOrStdout(), "%s", receipt.Message)
		return nil
	})
}

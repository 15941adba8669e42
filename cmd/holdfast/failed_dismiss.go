package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func failedDismissCommand(a *app) *cobra.Command {
	var query store.FailedQuery
	var by string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "dismiss",
		Short: "Clear failed messages that are not wanted, and record who did it",
		Long: `Clear every selected entry of failed, with its payload. Each leaves a short record of who
dismissed it, which "holdfast failed --dismissed" lists, and which audit and trace go by.`,
		Example: "  holdfast failed dismiss --topic '1/test-rig/#' --until 1d",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withQuery(cmd, &query.Query, func(_ *installation.Installation, database store.Store) error {
				count, err := dedupe.Dismiss(cmd.Context(), database, query, cmp.Or(by, operatorName()))
				return errors.Join(err, printDismissed(cmd, asJSON, count))
			})
		},
	}
	failedQueryFlags(cmd, &query)
	parsedFlag(cmd, &by, "by", parseOperator, "the `name` to record; by default this machine's user and host")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func parseOperator(text string) (string, error) {
	const longest = 200
	if text == "" || len(text) > longest {
		return "", fmt.Errorf("give a name of 1 to %d bytes", longest)
	}
	return store.ValidText(text), nil
}

// operatorName names the person behind sudo, and goes by the number of a user that has no name, as in a container.
func operatorName() string {
	name := strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return store.ValidText(cmp.Or(os.Getenv("SUDO_USER"), name) + "@" + host)
}

func printDismissed(cmd *cobra.Command, asJSON bool, count int) error {
	if asJSON {
		return table.WriteJSON(cmd.OutOrStdout(), struct {
			Dismissed int `json:"dismissed"`
		}{count})
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "%d dismissed\n", count)
	return err
}

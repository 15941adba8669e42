package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/publish"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

func pubCommand(a *app) *cobra.Command {
	var tenant, name, broker string
	var asJSON bool
	options := publish.Options{Timeout: 15 * time.Second}
	cmd := &cobra.Command{
		Use:   "pub [JSON]",
		Short: "Publish JSON as CBOR messages, from the argument or standard input",
		Long: `Publish each JSON object as a CBOR message, and print its ID once a broker has acknowledged it.
The objects may stand one a line, across lines, or in an array. An object's own "i" and "c" are
its ID and creation time.`,
		Example: "  holdfast pub '{\"temperature\":21.5}'\n  holdfast pub --tenant 1 --name sensor-1 < readings.jsonl",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.with(func(in *installation.Installation) error {
				if err := options.Prepare(in, tenant, name, broker); err != nil {
					return usage.Mark(err)
				}
				options.Rejected = func(err error) { tell(cmd.ErrOrStderr(), "holdfast: %v", err) }
				options.Warn = func(warning string) { tell(cmd.ErrOrStderr(), "warning: %s", warning) }
				options.Acknowledged = printSent(cmd, in, asJSON)
				return publish.Run(cmd.Context(), pubInput(cmd, args), options)
			})
		},
	}
	parsedFlag(cmd, &tenant, "tenant", parseTenant, "the publisher's `tenant`; needed where several certificates could publish")
	cmd.Flags().StringVar(&name, "name", "", "the `name` of the publisher's certificate; likewise")
	parsedFlag(cmd, &options.Topic, "topic", checked(filter.CheckTopic), "the `topic` (default: TENANT/NAME/telemetry, or telemetry under a mount)")
	parsedFlag(cmd, &options.ID, "id", envelope.ParseID, "the `ID` of a single message (default: a new UUID)")
	parsedFlag(cmd, &options.Timeout, "timeout", parseTimeout, "the longest `time` to wait for the next acknowledgement")
	brokerFlag(cmd, &broker)
	cmd.Flags().BoolVar(&options.Gzip, "gzip", false, "pack each payload")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func pubInput(cmd *cobra.Command, args []string) io.Reader {
	if len(args) == 1 && args[0] != "-" {
		return strings.NewReader(args[0])
	}
	if isatty.IsTerminal(os.Stdin.Fd()) {
		tell(cmd.ErrOrStderr(), "type one JSON object a line, and end with Ctrl-D")
	}
	return os.Stdin
}

func printSent(cmd *cobra.Command, in *installation.Installation, asJSON bool) func(publish.Sent) error {
	warned := map[publish.Concern]bool{}
	return func(sent publish.Sent) error {
		for concern, warning := range sent.Warnings(in.Routes, in.Commands) {
			if !warned[concern] {
				tell(cmd.ErrOrStderr(), "warning: %s", warning)
			}
			warned[concern] = true
		}
		if asJSON {
			return table.WriteJSON(cmd.OutOrStdout(), sent)
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), sent.ID)
		return err
	}
}

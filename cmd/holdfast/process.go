package main

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/process"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// processFlags are those of "process".
type processFlags struct {
	process.Options
	start         startingPoint
	post, headers string
}

// startingPoint is zero for the oldest message.
type startingPoint struct {
	at    time.Time
	atEnd bool
}

func processCommand(a *app) *cobra.Command {
	var flags processFlags
	cmd := &cobra.Command{
		Use:   "process GROUP {-- PROGRAM [ARG...] | --post URL}",
		Short: "Give each stored message to a program or an HTTP endpoint, at least once",
		Long: `Run one instance of a processor group. Instances with the same GROUP share its work.

A program reads batches from its standard input: a line of JSON for each message, and then
{"end":"TOKEN"}. It answers each with the line "done TOKEN", "failed TOKEN REASON" or
"later TOKEN REASON". An endpoint gets the messages' lines in a POST, and answers with a status:
2xx for done, 422 for failed, 503 for later. The first batch is empty.

A message can come again, with the same _id. One that keeps failing is set aside.`,
		Example: "  holdfast process alarms -- node alarms.mjs\n  holdfast process billing --tenant 1 --post https://billing.example/messages",
		Args:    groupAndProgram,
		RunE: func(cmd *cobra.Command, args []string) error {
			receiver, err := flags.receiver(a, args[1:])
			if err != nil {
				return usage.Mark(err)
			}
			flags.ID.Name, flags.Group.Logger = args[0], a.log
			flags.Group.StartAt, flags.Group.StartAtEnd = flags.start.at, flags.start.atEnd
			return a.withStore(func(_ *installation.Installation, database store.Store) error {
				return process.Run(cmd.Context(), database, flags.Options, receiver)
			})
		},
	}
	flags.register(cmd)
	return cmd
}

func (f *processFlags) register(cmd *cobra.Command) {
	f.Group.MaxBatch, f.Group.Timeout = group.DefaultMaxBatch, group.DefaultTimeout
	// These two are checked later, since an error about a flag repeats its value.
	cmd.Flags().StringVar(&f.post, "post", "", "post each batch to this `URL`")
	cmd.Flags().StringVar(&f.headers, "headers", "", "a `file` with a line \"Name: value\" for each header to post with")
	cmd.Flags().Func("tenant", "only this `tenant`; may be repeated, or have commas between", func(text string) error {
		f.Group.Selection.Tenants = append(f.Group.Selection.Tenants, strings.Split(text, ",")...)
		return nil
	})
	parsedFlag(cmd, &f.Group.Selection.Topic, "topic", checked(filter.Check), "only topics that match this MQTT `filter`")
	parsedFlag(cmd, &f.start, "start", parseStartingPoint, "`where` a new group starts: oldest, end, a time or a duration ago (default oldest)")
	parsedFlag(cmd, &f.Group.MaxBatch, "batch", parseBatch, "at most `N` messages in a batch")
	parsedFlag(cmd, &f.Group.Timeout, "timeout", parseTimeout, "the `time` for one batch, and for the program's start")
	parsedFlag(cmd, &f.Group.KeepMarks, "keep-marks", parseKeepMarks, "for how much `time` a handled message is remembered (default 30d)")
	parsedFlag(cmd, &f.ID.State, "state", checked(config.CheckDatabaseName), "on MongoDB, keep the group's state in this `database` and not in the store's")
	parsedFlag(cmd, &f.Metrics, "metrics", checked(config.CheckAddress), "serve /metrics, /healthz and /readyz on this `host:port`")
}

func (f *processFlags) receiver(a *app, command []string) (process.Receiver, error) {
	switch {
	case len(command) > 0 && f.post != "":
		return nil, errors.New("a program is given, and so is --post or HOLDFAST_POST; leave one out")
	case f.post != "":
		return process.NewEndpoint(f.post, f.headers)
	case len(command) == 0:
		return nil, errors.New(`say where the messages go: "-- PROGRAM [ARG...]" or "--post URL"`)
	case f.headers != "":
		return nil, errors.New("--headers is for --post, and a program gets none; leave it out")
	default:
		return process.NewProgram(command, os.Stderr, a.log), nil
	}
}

func groupAndProgram(cmd *cobra.Command, args []string) error {
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		args = args[:dash]
	}
	if err := oneArgument(`the group's name; a program comes after "--"`)(cmd, args); err != nil {
		return err
	}
	return store.CheckGroupName(args[0])
}

// parseStartingPoint leaves the time of the end to the group, which has the database's clock.
func parseStartingPoint(text string) (startingPoint, error) {
	if text == "end" {
		return startingPoint{atEnd: true}, nil
	}
	at, err := parseGroupStart(text)
	return startingPoint{at: at}, err
}

// parseBatch and parseKeepMarks refuse 0, which the group would take for its default.
func parseBatch(text string) (int, error) {
	size, err := strconv.Atoi(text)
	if err != nil || size < 1 {
		return 0, errors.New("give a whole number from 1")
	}
	return size, nil
}

func parseKeepMarks(text string) (time.Duration, error) {
	keep, err := config.ParseDuration(text)
	if err == nil && keep == 0 {
		err = errors.New("give an hour at least")
	}
	return keep, err
}

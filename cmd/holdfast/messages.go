package main

import (
	"errors"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/export"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

type messageFlags struct {
	list          listFlags
	query         store.Query
	follow, asCSV bool
	fields        []string
}

func messagesCommand(a *app) *cobra.Command {
	var flags messageFlags
	cmd := &cobra.Command{
		Use:   "messages",
		Short: "List or export stored messages, oldest first",
		Example: `  holdfast messages --tenant 1 --device sensor-1 --by created --since 15m
  holdfast messages --topic '+/+/telemetry/power' --since 2026-03-01 --csv > power.csv
  holdfast messages --follow --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withQuery(cmd, &flags.query, func(in *installation.Installation, database store.Store) error {
				source := flags.source(cmd, database, in.Store.DeviceIndexes)
				switch {
				case flags.follow:
					return flags.printLive(cmd, database)
				case flags.asCSV:
					return flags.printCSV(cmd, source)
				}
				flags.list.hints = listing.MessageHints(flags.query)
				return streamPage(cmd, flags.list, "messages", source)
			})
		},
	}
	flags.list.register(cmd)
	flags.list.orderFlag(cmd)
	queryFlags(cmd, &flags.query, "was stored, or as --by says,")
	parsedFlag(cmd, &flags.query.By, "by", config.ParseMessageTime, "the `time` that --since, --until and the order go by: stored (the default), received or created")
	cmd.Flags().BoolVarP(&flags.follow, "follow", "f", false, "go on with each new message, until interrupted")
	cmd.Flags().BoolVar(&flags.asCSV, "csv", false, "print CSV, with a column for each field of the payloads; all messages, unless --limit is given")
	cmd.Flags().Func("fields", "with --csv, only these `fields` of the payloads, such as /temperature,/power/0", func(text string) (err error) {
		flags.fields, err = export.ParseFields(text)
		return err
	})
	commandLineOnly(cmd, "by", "csv", "fields") // HOLDFAST_BY names who dismisses a failure
	beforeRun(cmd, func() error { return flags.check(cmd) })
	cmd.AddCommand(messagesDecodeCommand(a))
	return cmd
}

func (f *messageFlags) check(cmd *cobra.Command) error {
	switch {
	case f.follow && !f.query.Until.IsZero():
		return errors.New("--follow has no end, and --until sets one; leave one out")
	case f.follow && (f.asCSV || f.list.cursor != "" || f.list.order != paging.Latest || f.query.By != "" && f.query.By != config.TimeStored):
		return errors.New("--follow shows messages as they are stored; leave out --csv, --cursor, --order and --by")
	case f.asCSV && f.list.asJSON:
		return errors.New("--csv and --json are two forms of the same list; leave one out")
	case f.fields != nil && !f.asCSV:
		return errors.New("--fields chooses the columns of CSV; add --csv")
	}
	if f.asCSV && !cmd.Flag("limit").Changed {
		f.list.limit = 0
	}
	return nil
}

// source says once what would speed the search up, if its first message is slow to come.
func (f *messageFlags) source(cmd *cobra.Command, database store.Finder, indexed []config.MessageTime) pageSource {
	advise := sync.OnceFunc(func() { tell(cmd.ErrOrStderr(), "this search is slow; %s", listing.SpeedAdvice(f.query, indexed)) })
	return func(page paging.Request, add addRow) error {
		slow := time.AfterFunc(listing.SlowSearch, advise)
		defer slow.Stop()
		return database.FindMessages(cmd.Context(), f.query.On(page), func(m store.Message, at paging.Point) error {
			slow.Stop()
			return add(listing.MessageBy(m, f.query.By), at)
		})
	}
}

func (f *messageFlags) printLive(cmd *cobra.Command, database store.Reader) error {
	rows := table.New(cmd.OutOrStdout(), f.list.asJSON)
	return database.Follow(cmd.Context(), f.query.On(f.list.page()), func(m store.Message) error {
		return errors.Join(rows.Add(listing.Message(m)), rows.Flush())
	})
}

func (f *messageFlags) printCSV(cmd *cobra.Command, source pageSource) error {
	var rows int
	var end *paging.Point
	messages := func(visit func(store.Message) error) (err error) {
		rows, end, err = f.list.read(source, func(row table.Row) error {
			timed, _ := row.(listing.TimedMessage)
			return visit(store.Message(timed.Message))
		})
		return err
	}
	format, err := export.NewCSV(messages, f.fields, 0)
	if err == nil {
		err = export.Write(cmd.OutOrStdout(), format, messages, func(err error) error { return errors.New(hidePasswords(err.Error())) })
	}
	if err == nil {
		f.list.endPage(cmd, "messages", rows, end)
	}
	return err
}

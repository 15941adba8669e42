package main

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

// dropFilters are the flags that stand for the ledger's filters.
var dropFilters = []struct{ flag, filter, usage string }{
	{"search", "search", "only where the topic or the client ID contains this `text`, in any case"},
	{"topic", "topic", "only topics that contain this `text`, in any case"},
	{"client", "client", "only client IDs that contain this `text`, in any case"},
	{"tenant", "tenant", "only this `tenant`"},
	{"name", "name", "only clients that sign in with this `name`"},
	{"reason", "reason", "only these `reasons`, with commas between them"},
	{"direction", "direction", "only reception, or only `delivery`"},
	{"qos", "qos", "only these QoS `levels`"},
	{"type", "clientType", "only clients of this `type`: device or application"},
	{"since", "since", "only from this `time` on: RFC 3339, a date, or a duration ago"},
	{"until", "until", "only before this `time`"},
}

// dropFilter is a flag that may be repeated. It gives its text back, so that a cursor can be held to it.
type dropFilter struct {
	values url.Values
	name   string
}

func (f dropFilter) String() string { return strings.Join(f.values[f.name], ",") }
func (f dropFilter) Type() string   { return "value" }

func (f dropFilter) Set(text string) error {
	f.values.Add(f.name, text)
	return nil
}

func dropsCommand(a *app) *cobra.Command {
	var list listFlags
	var broker string
	var exact, summary bool
	values := url.Values{}
	cmd := &cobra.Command{
		Use:   "drops",
		Short: "List the messages that the brokers refused or lost for good, and why",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			query, err := listing.ParseDropQuery(values, list.walk.Began)
			if err != nil {
				return usage.Mark(err)
			}
			query.Topic.Exact, query.Client.Exact = exact, exact
			return a.withFleet(broker, func(_ *installation.Installation, brokers *fleet.Fleet) error {
				if summary {
					return printDropSummary(cmd, brokers, query, list)
				}
				return printDrops(cmd, brokers, query, list)
			})
		},
	}
	for _, f := range dropFilters {
		cmd.Flags().Var(dropFilter{values, f.filter}, f.flag, f.usage)
	}
	cmd.Flags().BoolVar(&exact, "exact", false, "make --topic and --client match the whole text, and its case")
	cmd.Flags().BoolVar(&summary, "summary", false, "add the drops up by reason, each with its cause and what to check")
	commandLineOnly(cmd, "name")
	brokerFlag(cmd, &broker)
	list.register(cmd)
	return cmd
}

func missingDrops(absent []fleet.Absence) (unreached error) {
	for _, s := range absent {
		unreached = errors.Join(unreached, fmt.Errorf("broker %s did not answer, so its drops are missing: %s", s.Broker, s.Cause))
	}
	return unreached
}

func tellUncertain(cmd *cobra.Command, uncertain, drops uint64) {
	if uncertain > 0 {
		tell(cmd.ErrOrStderr(), "up to %d of the %d drops lie outside the period: of a run of drops, the ledger has only the first and the last time", uncertain, drops)
	}
}

func printDrops(cmd *cobra.Command, brokers *fleet.Fleet, query ledger.Query, list listFlags) error {
	held := brokers.Ledger().ViewFor(cmd.Context(), list.brokerPage())
	found, err := held.View.List(query, ledger.Page{After: list.walk.After, Limit: list.limit})
	if err != nil {
		return usage.Mark(err)
	}
	slices.Reverse(found.Entries)
	err = printBrokerPage(cmd, list, "drops", listing.Drops(found.Entries), fleet.Paged{End: found.End, Caveats: held.Caveats}, missingDrops(held.Absent))
	tellUncertain(cmd, found.Uncertain, found.Drops)
	return err
}

func printDropSummary(cmd *cobra.Command, brokers *fleet.Fleet, query ledger.Query, list listFlags) error {
	view, absent := brokers.Ledger().View(cmd.Context())
	summary := view.Summarize(query)
	err := printShares(cmd, list, summary)
	tellUncertain(cmd, summary.Uncertain, summary.Total)
	return errors.Join(err, missingDrops(absent))
}

func printShares(cmd *cobra.Command, list listFlags, summary ledger.Summary) error {
	list.limit = 0
	if list.asJSON || len(summary.Shares) == 0 {
		return printRows(cmd, list, "drops", listing.Shares(summary.Shares))
	}
	err := table.Print(cmd.OutOrStdout(), false, 0, listing.Shares(summary.Shares))
	var explained []ledger.Reason
	for _, share := range summary.Shares {
		if !slices.Contains(explained, share.Reason) {
			explained = append(explained, share.Reason)
			_, failure := fmt.Fprintf(cmd.OutOrStdout(), "\n%s: %s\n  %s\n", share.Reason, share.Cause, share.Check)
			err = errors.Join(err, failure)
		}
	}
	return err
}

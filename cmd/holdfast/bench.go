package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/ops/bench"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

func benchCommand(a *app) *cobra.Command {
	plan, target := bench.DefaultPlan(), bench.Target{Patience: 30 * time.Second}
	var broker string
	var keep, force, asJSON bool
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure how fast this installation acknowledges and stores",
		Long: `Publish to the running brokers under a tenant of its own, check that each message is stored once,
and purge that tenant. It needs the CA's key, and takes capacity from real traffic while it runs.
Runs that overlap need --keep, or the first to end purges the other's messages.
The exit status is 1 if a message is refused, missing, repeated or altered.`,
		Example: "  holdfast bench\n  holdfast bench --publishers 1000 --in-flight 1 --rate 5000 --messages 300000 --duplicates 1%",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := plan.Check(); err != nil {
				return usage.Mark(err)
			}
			return a.with(func(in *installation.Installation) error {
				if err := target.Prepare(in, plan, broker); err != nil {
					return usage.Mark(err)
				}
				if err := plan.CheckRoom(in.Config, len(target.Brokers)); err != nil && !force {
					return usage.Mark(err)
				}
				sources, err := in.OpenSources()
				if err != nil {
					return err
				}
				progress := newReporter(cmd)
				target.Store, target.OnProgress = sources.Store, func(p bench.Progress) { progress.show(describeProgress(p), 2*time.Second) }
				began := time.Now()
				result, err := bench.Run(cmd.Context(), plan, target)
				progress.line.clear()
				if err == nil {
					err = printBench(cmd, result, asJSON)
				}
				if keep || errors.Is(err, bench.ErrNothingSent) {
					return err
				}
				// Also after Ctrl-C. A second one ends the process.
				tell(cmd.ErrOrStderr(), "purging tenant %s", bench.Tenant)
				ctx := context.WithoutCancel(cmd.Context())
				bench.AwaitLeaving(ctx, sources.ForAudit(), plan, began)
				return errors.Join(err, bench.Purge(ctx, sources.ForAudit()))
			})
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&plan.Publishers, "publishers", plan.Publishers, "the `number` of connections, each with its own certificate")
	flags.IntVar(&plan.Messages, "messages", plan.Messages, "the `number` of publishes in all")
	parsedFlag(cmd, &plan.Size, "size", parseBytes, "the `size` of a payload, such as 200 or 16KiB")
	flags.IntVar(&plan.QoS, "qos", plan.QoS, "the QoS `level`: 0, 1 or 2")
	flags.IntVar(&plan.InFlight, "in-flight", plan.InFlight, "the `number` of open flows for each publisher")
	flags.IntVar(&plan.Rate, "rate", 0, "a fixed `number` of publishes a second in all (default: as many as the brokers take)")
	parsedFlag(cmd, &plan.Duplicates, "duplicates", parseShare, "the `share` of publishes that repeat a recent message, such as 1%")
	flags.StringVar((*string)(&plan.IDs), "ids", string(plan.IDs), "the `kind` of ID: uuid7, uuid4, integer, or text in JSON under a read rule")
	parsedFlag(cmd, &plan.Topic, "topic", checked(filter.CheckTopic), "the `topic`, with {tenant} and {name}")
	flags.StringVar(&plan.Role, "role", plan.Role, "the publishers' `role`")
	parsedFlag(cmd, &target.Patience, "timeout", parseTimeout, "the longest `time` for which storing may stand still")
	flags.BoolVar(&keep, "keep", false, "leave the messages in the store")
	flags.BoolVar(&force, "force", false, "run although it takes over a tenth of the channel's retention or the disk budget")
	brokerFlag(cmd, &broker)
	jsonFlag(cmd, &asJSON)
	return cmd
}

func describeProgress(p bench.Progress) string {
	text := fmt.Sprintf("%s: %d of %d", p.Doing, p.Done, p.Total)
	if p.Lag > 0 {
		text += fmt.Sprintf(", stored after %s", p.Lag.Round(time.Millisecond))
	}
	return text
}

func printBench(cmd *cobra.Command, result bench.Result, asJSON bool) error {
	if asJSON {
		return cmp.Or(table.WriteJSON(cmd.OutOrStdout(), result), result.Err())
	}
	return cmp.Or(result.Print(cmd.OutOrStdout()), result.Err())
}

func parseBytes(text string) (int, error) {
	size, err := config.ParseSize(text)
	return int(min(size, 1<<30)), err
}

func parseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if err != nil {
		return 0, errors.New("give a share, such as 0.01 or 1%")
	}
	if percent {
		share /= 100
	}
	return share, nil
}

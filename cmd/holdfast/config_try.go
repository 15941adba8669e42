package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/ops/installation"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/tryout"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

func configTryCommand(a *app) *cobra.Command {
	var message tryout.Message
	var properties []string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "try --topic TOPIC",
		Short: "Show how a payload from standard input would be read: its rule, ID, time and body",
		Long: `Show how a payload from standard input would be read: its rule, ID, time and body.
Nothing is sent or stored. The exit status is 1 if the message would go to failed.`,
		Example: `  echo '{"Time":"2026-07-01T12:00:00","Power":41}' | holdfast config try --topic 1/plug/telemetry/stock/tele/plug/STATE`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if message.Topic == "" {
				return usage.Errorf("give the message's topic with --topic, as it is stored: with a stock device's mount before it")
			}
			message.Properties, err = parseProperties(properties)
			if err != nil {
				return err
			}
			return a.with(func(in *installation.Installation) error { return tryPayload(cmd, in, message, asJSON) })
		},
	}
	parsedFlag(cmd, &message.Topic, "topic", checked(filter.CheckTopic), "the message's `topic`")
	parsedFlag(cmd, &message.Received, "received", parseTime, "the `time` of its arrival; now by default")
	cmd.Flags().StringArrayVar(&properties, "property", nil, "a user property, as `NAME=VALUE`; repeat it for more")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func parseProperties(texts []string) (properties []store.Property, _ error) {
	for _, text := range texts {
		name, value, ok := strings.Cut(text, "=")
		if !ok {
			return nil, usage.Errorf("--property %.60q has no =; write it as i=42", text)
		}
		properties = append(properties, store.Property{Name: name, Value: value})
	}
	return properties, nil
}

func tryPayload(cmd *cobra.Command, in *installation.Installation, message tryout.Message, asJSON bool) (err error) {
	message.Payload, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), int64(config.MaxPacketSize)+1))
	switch {
	case err != nil:
		return fmt.Errorf("cannot read the payload from standard input: %w", err)
	case len(message.Payload) > int(config.MaxPacketSize):
		return fmt.Errorf("the payload is over %s, which no broker takes; give one message", config.MaxPacketSize)
	case len(message.Payload) > int(in.Limits.MaxPacketSize):
		tell(cmd.ErrOrStderr(), "warning: the payload is over limits.max_packet_size (%s), so the brokers would refuse it", in.Limits.MaxPacketSize)
	}
	message.Received = cmp.Or(message.Received, time.Now()).UTC()
	result, err := tryout.Try(in.Routes, message)
	switch {
	case err != nil:
		return err
	case asJSON:
		err = table.WriteJSON(cmd.OutOrStdout(), result)
	default:
		err = result.Print(cmd.OutOrStdout())
	}
	return cmp.Or(err, result.Err())
}

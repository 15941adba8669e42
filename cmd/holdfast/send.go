package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// sendFlags are those of "send".
type sendFlags struct {
	request      command.Request
	properties   []string
	correlation  string
	wait, asJSON bool
	timeout      time.Duration
}

func sendCommand(a *app) *cobra.Command {
	flags := sendFlags{request: command.Request{QoS: 1, Via: store.ViaSend}}
	cmd := &cobra.Command{
		Use:   "send DEVICE --tenant TENANT PAYLOAD",
		Short: "Store a command for a device, which gets it on whichever broker it is",
		Long: `Store a command for a device, and print its ID. The device gets the payload's bytes as they are.
A payload of "-" is read from standard input, and one that begins with "-" goes last, after "--".
With --wait, the exit status is 0 only if the command is delivered.`,
		Example: "  holdfast send pump-1 --tenant 1 --wait '{\"valve\":\"open\"}'\n  holdfast send pump-1 --tenant 1 --topic config --key config - < config.json",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return fmt.Errorf(`give two arguments, not %d: the device's name, and the payload in quotes or "-" for standard input`, len(args))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.complete(args[0]); err != nil {
				return err
			}
			return a.withDevices(func(service *devices.Service) (err error) {
				flags.request.Payload, err = readCommandPayload(cmd, args[1])
				if err != nil {
					return err
				}
				return flags.send(cmd, service)
			})
		},
	}
	flags.register(cmd)
	return cmd
}

func (f *sendFlags) register(cmd *cobra.Command) {
	r, flags := &f.request, cmd.Flags()
	parsedFlag(cmd, &r.Tenant, "tenant", parseTenant, "the device's `tenant`")
	flags.StringVar(&r.Topic, "topic", "", "a whole `topic` of the device's commands, or the levels after their beginning (default: that beginning, such as 1/pump-1/commands)")
	parsedFlag(cmd, &r.TTL, "ttl", parsePositiveDuration, "how long it waits for the device, as a `duration` (default: commands.ttl)")
	parsedFlag(cmd, &r.Key, "key", checked(notEmpty), "replace the device's pending commands that have this `key`")
	flags.BoolVar(&r.Once, "once", false, "never send it twice, even if it is then lost")
	parsedFlag(cmd, &r.ID, "id", checked(notEmpty), "its `ID`, a UUID or an integer, which makes this call safe to repeat (default: a new UUID)")
	parsedFlag(cmd, &r.QoS, "qos", parseQoS, "its `QoS`: 0, 1 or 2")
	flags.StringVar(&r.ContentType, "content-type", "", "the payload's media `type`")
	flags.StringVar(&r.ResponseTopic, "response-topic", "", "the `topic` on which the device should answer")
	flags.StringVar(&f.correlation, "correlation-data", "", "`text` that the device should give back with its answer")
	flags.StringArrayVar(&f.properties, "property", nil, "a user property, as `name=value`; may be repeated")
	flags.BoolVar(&f.wait, "wait", false, "wait until it has a final state")
	parsedFlag(cmd, &f.timeout, "timeout", parseTimeout, "the longest `time` for --wait (default: no limit)")
	jsonFlag(cmd, &f.asJSON)
	commandLineOnly(cmd, "topic", "key", "id", "timeout")
}

func parseQoS(text string) (byte, error) {
	qos, err := strconv.ParseUint(text, 10, 8)
	if err != nil || qos > 2 {
		return 0, errors.New("give 0, 1 or 2")
	}
	return byte(qos), nil
}

func parsePositiveDuration(text string) (time.Duration, error) {
	duration, err := config.ParseDuration(text)
	if err == nil && duration <= 0 {
		err = errors.New("give a positive duration, such as 1h")
	}
	return duration, err
}

// complete fills in all of the request but its payload.
func (f *sendFlags) complete(device string) error {
	switch {
	case f.request.Tenant == "":
		return usage.Errorf("say whose device it is with --tenant; a name is unique only within its tenant")
	case f.timeout > 0 && !f.wait:
		return usage.Errorf("--timeout bounds --wait, so add that; --ttl says how long the command waits for its device")
	}
	for _, property := range f.properties {
		name, value, found := strings.Cut(property, "=")
		if !found || name == "" {
			return usage.Errorf("--property is %.60q; write it as name=value", property)
		}
		f.request.Properties = append(f.request.Properties, store.Property{Name: name, Value: value})
	}
	if f.correlation != "" {
		f.request.CorrelationData = []byte(f.correlation)
	}
	f.request.Device, f.request.Sender = device, operatorName()
	return nil
}

func readCommandPayload(cmd *cobra.Command, argument string) ([]byte, error) {
	if argument != "-" {
		return []byte(argument), nil
	}
	if isatty.IsTerminal(os.Stdin.Fd()) {
		tell(cmd.ErrOrStderr(), "type the payload, and end with Ctrl-D")
	}
	var payload []byte
	read := make(chan error, 1)
	// A read cannot be interrupted, so it is left behind.
	go func() {
		var err error
		payload, err = io.ReadAll(io.LimitReader(os.Stdin, store.MaxCommandBytes+1))
		read <- err
	}()
	select {
	case <-cmd.Context().Done():
		return nil, cmd.Context().Err()
	case err := <-read:
		if len(payload) > store.MaxCommandBytes {
			return nil, usage.Errorf("%w: standard input has more than %s; send a link to the data instead", command.ErrTooLarge, config.Size(store.MaxCommandBytes))
		}
		return payload, err
	}
}

// send prints the ID before any wait, so that an interrupted caller has it. It prints JSON last, with the final state.
func (f *sendFlags) send(cmd *cobra.Command, service *devices.Service) error {
	sent, err := service.Send(cmd.Context(), f.request)
	if err != nil {
		return err
	}
	if sent.Repeated {
		tell(cmd.ErrOrStderr(), "note: a command with this ID and content was sent before, and is %s; nothing is added", sent.State)
	}
	for _, warning := range sent.Warnings {
		tell(cmd.ErrOrStderr(), "warning: %s", warning)
	}
	if !f.asJSON {
		if _, err := fmt.Fprintln(cmd.OutOrStdout(), sent.ID); err != nil {
			return err
		}
	}
	if f.wait {
		sent.Command, err = service.AwaitDelivery(cmd.Context(), sent.Command, f.timeout)
	}
	if f.asJSON {
		return errors.Join(err, table.WriteJSON(cmd.OutOrStdout(), listing.Sent(sent)))
	}
	if f.wait && err == nil {
		tell(cmd.ErrOrStderr(), "delivered")
	}
	return err
}

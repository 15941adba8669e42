package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

// parsed is a flag that is checked and converted as it is set.
type parsed[T any] struct {
	target *T
	parse  func(string) (T, error)
	text   string
}

func (p *parsed[T]) String() string { return p.text }
func (p *parsed[T]) Type() string   { return "value" }

func (p *parsed[T]) Set(text string) (err error) {
	p.text = text
	*p.target, err = p.parse(text)
	return err
}

// parsedFlag shows what target holds now as the default, unless that is its zero value.
func parsedFlag[T comparable](cmd *cobra.Command, target *T, name string, parse func(string) (T, error), help string) {
	flag := &parsed[T]{target: target, parse: parse}
	if *target != *new(T) {
		flag.text = fmt.Sprint(*target)
	}
	cmd.Flags().Var(flag, name, help)
}

func checked(check func(string) error) func(string) (string, error) {
	return func(text string) (string, error) { return text, check(text) }
}

func parseTenant(text string) (string, error) {
	id, err := envelope.ParseTenant(text)
	return id.String(), err
}

// notEmpty keeps an unset shell variable from meaning "all".
func notEmpty(text string) error {
	if text == "" {
		return errors.New("it is empty")
	}
	return nil
}

func parseTime(text string) (time.Time, error) { return listing.ParseTime(text, time.Now()) }

// timeValue is a flag whose text may count back from now.
type timeValue struct{ parsed[time.Time] }

// countFrom reads the text again, as of another now.
func (v *timeValue) countFrom(now time.Time) (err error) {
	*v.target, err = listing.ParseTime(v.text, now)
	return err
}

// timeFlag is for a bound of a list, which must stay where it is from page to page.
func timeFlag(cmd *cobra.Command, target *time.Time, name, help string) {
	cmd.Flags().Var(&timeValue{parsed[time.Time]{target: target, parse: parseTime}}, name, help)
}

// beforeRun adds a check of the flags as a whole. Its error counts as a wrong call.
func beforeRun(cmd *cobra.Command, check func() error) {
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if earlier != nil {
			if err := earlier(cmd, args); err != nil {
				return err
			}
		}
		return check()
	}
}

func parseTimeout(text string) (time.Duration, error) {
	timeout, err := config.ParseDuration(text)
	if err == nil && (timeout < 100*time.Millisecond || timeout > 24*time.Hour) {
		err = errors.New("choose from 100ms to 24h")
	}
	return timeout, err
}

func parseLimit(text string) (int, error) {
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 0 {
		return 0, errors.New("give a whole number, or 0 for all")
	}
	return limit, nil
}

func hostsFlag(cmd *cobra.Command, hosts *[]string) {
	cmd.Flags().StringArrayVar(hosts, "hosts", nil, "more `names` and IP addresses for a broker's certificate, with commas between")
}

func splitHosts(values []string) []string {
	return strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// oneArgument is cobra.ExactArgs(1) with an error that says what the argument is.
func oneArgument(what string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != 1 {
			return fmt.Errorf("give one argument, not %d: %s", len(args), what)
		}
		// An unset shell variable must not come to mean "all".
		if args[0] == "" {
			return fmt.Errorf("the argument is empty; give %s", what)
		}
		return nil
	}
}

func brokerFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "broker", "", "use only the broker with this `name`")
}

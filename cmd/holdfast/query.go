package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/holdfast-mqtt/holdfast/internal/mqtt/filter"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// queryFlags registers the filters that messages and failed share. When names the event that
// --since and --until refer to.
func queryFlags(cmd *cobra.Command, query *store.Query, when string) {
	parsedFlag(cmd, &query.Tenant, "tenant", parseTenant, "only this `tenant`")
	parsedFlag(cmd, &query.Device, "device", checked(notEmpty), "only what was published under this `name`")
	commandLineOnly(cmd, "device") // HOLDFAST_DEVICE may be set for another command
	parsedFlag(cmd, &query.ID, "id", checked(notEmpty), "only this message `ID`")
	parsedFlag(cmd, &query.Topic, "topic", checked(filter.Check), "only topics that match this MQTT `filter`")
	timeFlag(cmd, &query.Since, "since", "only what "+when+" from this `time` on: RFC 3339, a date, or a duration ago")
	timeFlag(cmd, &query.Until, "until", "only what "+when+" before this `time`")
	beforeRun(cmd, func() error {
		if !query.Until.IsZero() && !query.Since.Before(query.Until) {
			return errors.New("--since is not before --until, so nothing can match; a duration counts back from now")
		}
		return nil
	})
}

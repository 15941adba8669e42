package listing

import (
	"fmt"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/table"
)

// Channels returns the rows of the first table of "channels".
func Channels(channels []fleet.Channel) []table.Row {
	return table.Rows(channels, []string{"CHANNEL", "BROKER", "TYPE", "FLOOR", "END", "SIZE"}, func(c fleet.Channel) []string {
		if c.Retired {
			c.Type += " (retired)"
		}
		return []string{c.Name, c.Broker, c.Type, fmt.Sprint(c.Floor), fmt.Sprint(c.End), config.Size(c.Bytes).String()}
	})
}

// Consumers returns a row for each consumer of the channels.
func Consumers(channels []fleet.Channel) (rows []table.Row) {
	header := []string{"CHANNEL", "BROKER", "KIND", "TENANT", "CONSUMER", "POSITION", "LAG", "STATE", "NAME OR FILTER"}
	for _, channel := range channels {
		cells := func(c model.Consumer) []string {
			state := presence(c.Connected)
			if c.Passed {
				state += "; retention has passed it, and it must seek"
			}
			return []string{channel.Name, channel.Broker, c.Kind, c.Tenant, c.Name, fmt.Sprint(c.Position), fmt.Sprint(c.Lag), state, c.ClientName + c.Filter}
		}
		rows = append(rows, table.Rows(channel.Consumers, header, cells)...)
	}
	return rows
}

// Moves returns the rows of "seek".
func Moves(moves []fleet.Move) []table.Row {
	return table.Rows(moves, []string{"BROKER", "FROM", "TO", "DISCARDED"}, func(m fleet.Move) []string {
		return []string{m.Broker, fmt.Sprint(m.From), fmt.Sprint(m.To), fmt.Sprint(m.Discarded)}
	})
}

// SeekTarget spells any time that ParseTime reads as a broker does. A duration is left to the broker's own clock.
func SeekTarget(text string, now time.Time) string {
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, "now") {
		return "0s"
	}
	isDateOrClock := strings.LastIndexAny(text, "-:") > 0
	if at, err := ParseTime(text, now); err == nil && isDateOrClock {
		return at.Format(time.RFC3339Nano)
	}
	return text
}

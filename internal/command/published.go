package command

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const replayedCause = "a broker has replayed it, and the store has no record of whether the device had it; send it again if it has not"

// isHoldfasts reports whether a user property is for Holdfast and not for the device.
func isHoldfasts(name string) bool {
	const longestReserved = 3
	return name == mqtt.PropertyKey || name == mqtt.PropertyOnce || strings.HasPrefix(name, "_") && len(name) <= longestReserved
}

// FromArrival returns the document of a command that was published through a broker. Its publisher has had an
// acknowledgement, so one that cannot be accepted is returned too, with a final state.
func FromArrival(a *store.Arrival, settings Settings, now time.Time) store.Command {
	c := store.Command{Raw: a.Raw, QoS: 1, Via: store.ViaMQTT, Sender: a.Client, Source: a.Source, Arrived: a.ReceivedAt.UnixNano()}
	c.Properties = nil
	ttl := settings.TTL
	var isReplay bool
	var refusal error
	for _, p := range a.Properties {
		switch p.Name {
		case mqtt.PropertyQoS:
			qos, _ := strconv.ParseUint(p.Value, 10, 2)
			c.QoS = byte(min(qos, 2))
		case mqtt.PropertyExpiry:
			seconds, _ := strconv.ParseUint(p.Value, 10, 32)
			ttl, c.TellsExpiry = min(time.Duration(seconds)*time.Second, config.MaxCommandTTL), true
		case mqtt.PropertyRetain:
			c.Retain = true
		case mqtt.PropertyReplay:
			isReplay = true
		case envelope.PropertyTenant:
			publishersTenant, _ := envelope.ParseTenant(p.Value) // the broker has checked it
			c.Device.Tenant = publishersTenant.String()
		case mqtt.PropertyKey:
			c.Replaces = p.Value
		case mqtt.PropertyOnce:
			c.Once, refusal = readOnce(p.Value)
		}
		if !isHoldfasts(p.Name) {
			c.Properties = append(c.Properties, p)
		}
	}
	if len(c.Replaces) > maxLabel {
		c.Replaces, refusal = "", fmt.Errorf("the property %s has more than %d bytes", mqtt.PropertyKey, maxLabel)
	}
	if c.Retain && c.Once {
		refusal = errors.New("a retained value comes again at each subscription, so it cannot be for once; it is no command, but the brokers still retain it")
	}
	// A device that is away needs only a retained topic's latest value.
	if c.Retain && c.Replaces == "" {
		c.Replaces = "retained:" + c.Topic
	}
	c.ID = idOf(a)
	refusal = cmp.Or(address(&c, settings), refusal)
	tooLarge := checkSize(&c, Settings{MaxBytes: store.MaxCommandBytes}) // the broker has applied its own limit
	open(&c, ttl)
	if tooLarge != nil {
		c.Raw = store.Raw{Topic: c.Topic, OriginalSize: a.Size()}
	}
	refusal = cmp.Or(tooLarge, refusal)
	switch {
	case refusal != nil:
		c.Finish(now, store.CommandRejected, refusal.Error())
	case isReplay:
		c.Finish(now, store.CommandUnknown, replayedCause)
	}
	return c
}

func readOnce(text string) (bool, error) {
	once, err := strconv.ParseBool(strings.TrimSpace(text))
	if err != nil {
		return false, fmt.Errorf("the property %s is %.40q; write true or false", mqtt.PropertyOnce, text)
	}
	return once, nil
}

// address sets the device that the topic names. If that is none, the command stays with its publisher's tenant.
func address(c *store.Command, settings Settings) error {
	tenant, name, isCommand := settings.Addressee(c.Topic)
	if !isCommand {
		return fmt.Errorf("commands.filter has become %s since it was published, and does not select its topic", settings.Filter)
	}
	device, err := DeviceOf(tenant, name)
	if err != nil {
		return fmt.Errorf("its topic names no device: %w", err)
	}
	c.Device = device
	return nil
}

// idOf returns the user property i, whatever text it is. A command's payload may be anything, so an i in there counts
// only if it cannot be chance: as a UUID, or beside a creation time. Without an i, the ID is that of the record.
func idOf(a *store.Arrival) string {
	for _, p := range a.Properties {
		if p.Name != envelope.PropertyID || p.Value == "" || len(p.Value) > maxLabel {
			continue
		}
		if id, err := envelope.ParseID(p.Value); err == nil {
			return id.String()
		}
		return p.Value
	}
	// Unpacking is work that a sender could make costly.
	if isGzip := strings.HasPrefix(string(a.Payload[:min(len(a.Payload), 2)]), "\x1f\x8b"); !isGzip {
		read, _ := envelope.Read(nil, a.ContentType, a.Payload) // it returns what it could read
		if read.ID.IsUUID() || !read.ID.IsZero() && read.HasCreated {
			return read.ID.String()
		}
	}
	return uuid.NewSHA1(uuid.Nil, a.Position[:]).String()
}

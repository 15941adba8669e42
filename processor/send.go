package processor

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Command is a message for one device. Tenant and Device are required.
type Command struct {
	// Device is the name that it signs in with, as in Message.Client.
	Tenant, Device string
	// Topic is one of the device's command topics, or only the levels that follow their common beginning, such as
	// "valve" for 1/pump/commands/valve. Left empty, it is that beginning.
	Topic   string
	Payload []byte

	// ID is a UUID or an integer, and a new UUID by default. While the store has a command with the same ID, topic
	// and payload, another is left out.
	ID string
	// QoS is 1 if it is nil.
	QoS *byte
	// TTL is for how long the command waits for its device: commands.ttl by default.
	TTL time.Duration
	// Key has the command replace the device's pending ones that have the same Key.
	Key string
	// Once is for a command that had better be lost than run twice. It is not sent again after a fault.
	Once bool

	// These are MQTT properties.
	ContentType     string
	ResponseTopic   string
	CorrelationData []byte
	Properties      []envelope.Property
}

// ErrQueueFull is in the error of Send if a device has as many pending commands as commands.pending allows.
var ErrQueueFull = command.ErrQueueFull

// Send stores commands, which Holdfast then hands to their devices in this order. Call it in a handler, with the
// handler's context. The commands commit together with the handler's other writes, or not at all. With
// Options.NoTransaction they are stored at once, so give each an ID that is the same if its message comes again.
//
// If a message of the batch arrived before the store's last restore, the devices may have run these commands
// already. They are then stored with the state unknown, and are not sent.
//
// If one command is refused, as for ErrQueueFull, none is stored and the handler may go on. Return any other error
// from the handler. While commands are off, that error is an ErrNotNow, so the group waits.
func Send(ctx context.Context, commands ...Command) error {
	call, _ := ctx.Value(handlerCallKey{}).(*handlerCall)
	if call == nil || call.hasReturned.Load() {
		return errors.New("processor.Send works only in a handler, with the handler's context; elsewhere, publish the command over MQTT, or use the HTTP API")
	}
	if len(commands) == 0 {
		return nil
	}
	requests := make([]command.Request, len(commands))
	for i := range commands {
		requests[i] = commands[i].request(call.group)
		requests[i].CausedAt = call.oldest
	}
	settings, err := call.loadSettings(ctx)
	if err == nil {
		_, err = call.queue.Send(ctx, settings, requests...)
	}
	switch {
	case errors.Is(err, command.ErrOff):
		return fmt.Errorf("%w: %w; if they are on, start the heartbeat or a dispatch worker", ErrNotNow, err)
	case errors.Is(err, store.ErrCommandsHidden):
		return deniedError{err}
	}
	return err
}

// deniedError has the cure for a processor, which has no store.url.
type deniedError struct{ cause error }

func (e deniedError) Unwrap() error { return e.cause }

func (deniedError) Error() string {
	return "the processor's MongoDB user may not send commands; beside the role read on Holdfast's database, grant it insert and update on the collection " +
		store.CommandsCollection + " there"
}

func (c *Command) request(group string) command.Request {
	r := command.Request{
		Tenant: c.Tenant, Device: c.Device, Topic: c.Topic, Payload: c.Payload, ID: c.ID, QoS: 1, TTL: c.TTL, Key: c.Key, Once: c.Once,
		ContentType: c.ContentType, ResponseTopic: c.ResponseTopic, CorrelationData: c.CorrelationData, Via: store.ViaProcessor, Sender: group,
	}
	if c.QoS != nil {
		r.QoS = *c.QoS
	}
	for _, p := range c.Properties {
		r.Properties = append(r.Properties, store.Property(p))
	}
	return r
}

// sender is what an instance sends commands with.
type sender struct {
	group string
	store store.CommandInserter
	queue *command.Queue
}

type handlerCallKey struct{}

// handlerCall is in the context of one call of the handler.
type handlerCall struct {
	sender
	// oldest is the batch's earliest arrival, since nothing says which of its messages a command is for.
	oldest   time.Time
	settings atomic.Pointer[command.Settings]
	// hasReturned keeps a context that the handler has kept from writing into a later batch's transaction.
	hasReturned atomic.Bool
}

func (s sender) call(ctx context.Context, handler Handler, batch []Message) error {
	call := &handlerCall{sender: s, oldest: oldestArrival(batch)}
	defer call.hasReturned.Store(true)
	return handler(context.WithValue(ctx, handlerCallKey{}, call), batch)
}

func oldestArrival(batch []Message) (oldest time.Time) {
	for i := range batch {
		if at := batch[i].ReceivedAt; !at.IsZero() && (oldest.IsZero() || at.Before(oldest)) {
			oldest = at
		}
	}
	return oldest
}

// loadSettings reads them once for a batch.
func (c *handlerCall) loadSettings(ctx context.Context) (command.Settings, error) {
	if known := c.settings.Load(); known != nil {
		return *known, nil
	}
	settings, err := command.SavedSettings(ctx, c.store)
	if err == nil {
		c.settings.Store(&settings)
	}
	return settings, err
}

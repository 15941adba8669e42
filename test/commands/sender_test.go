//go:build long && unix

package commands

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	v5 "github.com/eclipse/paho.golang/packets"
	"github.com/google/uuid"

	"github.com/holdfast-mqtt/holdfast/envelope"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/test/history"
)

// way is by where a command is sent first. Those through a broker are its index.
type way int

const (
	throughA way = iota
	throughB
	direct
)

// order is a command that is yet to be sent.
type order struct {
	history.Command
	way way
	qos byte
}

// id is the same for each try.
func (o *order) id() string { return uuid.NewSHA1(uuid.Nil, []byte(o.Payload)).String() }

// sender sends one command at a time, and tries each until it is acknowledged.
type sender struct {
	*fixture
	login       login
	connections [2]*connection
	// failedAt is when each broker last failed it.
	failedAt [2]time.Time
}

// send records the order, also if ctx ends before it is acknowledged.
func (s *sender) send(ctx context.Context, o order) {
	o.SentAt, o.Direct = time.Now(), o.way == direct
	for ctx.Err() == nil {
		if s.try(ctx, &o) == nil {
			o.AcknowledgedAt = time.Now()
			break
		}
		store.Sleep(ctx, 50*time.Millisecond)
	}
	if o.CancelAsked {
		s.cancel(ctx, &o)
	}
	s.log.Sent(o.Command)
}

func (s *sender) try(ctx context.Context, o *order) error {
	if o.Direct {
		_, err := s.queue.Send(ctx, s.settings, command.Request{
			Tenant: o.Device.Tenant, Device: o.Device.Name, Topic: commandLevels, Payload: []byte(o.Payload),
			ID: o.id(), QoS: o.qos, TTL: o.TTL, Key: o.Key, Once: o.Once, Via: store.ViaSend,
		})
		return err
	}
	if time.Since(s.failedAt[o.way]) < patience && s.failedAt[1-o.way].Before(s.failedAt[o.way]) {
		o.way = 1 - o.way
	}
	err := s.publish(ctx, o)
	if err != nil {
		s.failedAt[o.way] = time.Now()
	}
	return err
}

func (s *sender) publish(ctx context.Context, o *order) (err error) {
	if s.connections[o.way] == nil {
		s.connections[o.way], err = s.login.dial(ctx, s.addresses[o.way])
		if err != nil {
			return err
		}
	}
	err = s.connections[o.way].publish(o.packet())
	if err != nil {
		s.connections[o.way].drop()
		s.connections[o.way], o.Resent = nil, true
	}
	return err
}

func (o *order) packet() *v5.Publish {
	properties := &v5.Properties{User: []v5.User{{Key: envelope.PropertyID, Value: o.id()}}}
	if o.Once {
		properties.User = append(properties.User, v5.User{Key: mqtt.PropertyOnce, Value: "true"})
	}
	if o.Key != "" {
		properties.User = append(properties.User, v5.User{Key: mqtt.PropertyKey, Value: o.Key})
	}
	if o.TTL > 0 {
		properties.MessageExpiry = new(uint32(o.TTL / time.Second))
	}
	return &v5.Publish{PacketID: 1, Topic: topicOf(o.Device), QoS: o.qos, Payload: []byte(o.Payload), Properties: properties}
}

// cancel asks once. It may find nothing or fail, and the checkers do not need it to succeed.
func (s *sender) cancel(ctx context.Context, o *order) {
	var found []store.Command
	_ = s.store.Commands(ctx, store.CommandQuery{Tenant: o.Device.Tenant, Device: o.Device.Name, ID: o.id()}, func(c store.Command) error {
		found = append(found, c)
		return nil
	})
	_, _ = s.queue.End(ctx, found, store.Ending{State: store.CommandCancelled, Cause: "its sender has changed its mind"})
}

func (s *sender) close() {
	for _, c := range s.connections {
		if c != nil {
			c.drop()
		}
	}
}

// planOrders makes one sender's commands. They come in runs for one device, each by a way of its own, since that is
// where a newer command can overtake an older one. A sender that does not use the store goes on while that is away.
func planOrders(random *rand.Rand, name string, count int, devices []store.DeviceID, usesStore bool) (orders []order) {
	ways := 2
	if usesStore {
		ways = 3
	}
	var to store.DeviceID
	for n := range count {
		if n == 0 || random.IntN(3) == 0 {
			to = devices[random.IntN(len(devices))]
		}
		o := order{way: way(random.IntN(ways)), qos: byte(1 + random.IntN(2))}
		o.Device, o.Payload, o.Once = to, fmt.Sprint("command ", n, " of ", name), random.IntN(10) == 0
		switch percent := random.IntN(100); {
		case percent < 8:
			o.Key = fmt.Sprint("setting-", random.IntN(2))
		case percent < 12:
			o.TTL = time.Duration(1+random.IntN(3)) * time.Second
		case percent < 17:
			o.CancelAsked = usesStore
		case percent < 19:
			o.Payload = unwelcome + " " + o.Payload
		}
		orders = append(orders, o)
	}
	return orders
}

//go:build long

package holdfasttest_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/holdfasttest"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/processor"
)

func TestLongAProcessorsCommandReachesASitesDevice(t *testing.T) {
	s := holdfasttest.Start(t, holdfasttest.WithMongoDB(serverURL(t)), holdfasttest.WithConfig("commands: {filter: +/+/commands/#, ttl: 168h}\nlink: true"))
	var heard atomic.Value
	device := s.Device(t, "1", "pump", func(o *client.Options) {
		o.Subscriptions = []client.Subscription{{Filter: "{tenant}/{name}/commands/#"}}
		o.Handler = func(_ context.Context, d client.Delivery) error {
			heard.Store(d.Topic)
			return nil
		}
	})
	source, state := s.Databases(t)
	storetest.Start(t, func(ctx context.Context) error {
		return processor.Run(ctx, processor.Options{Group: "rules", Source: source, State: state}, func(ctx context.Context, batch []processor.Message) error {
			return processor.Send(ctx, processor.Command{Tenant: batch[0].Tenant, Device: batch[0].Client, Topic: "motor"})
		})
	})
	publish(t, device, client.Message{Topic: device.Topic()})
	if stored := s.WaitMessages(t, 1); len(stored) != 1 {
		t.Errorf("the messages are %+v", stored)
	}
	testenv.Eventually(t, "the command", func() bool { return heard.Load() == "1/pump/commands/motor" })
}

//go:build long && unix

package commands

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	v5 "github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// startDevices starts devices of every kind that sleep and change brokers. One in twenty-five uses the Go library.
func (f *fixture) startDevices(count int) (ids []store.DeviceID, stop func()) {
	var tasks []func(context.Context)
	for number := range count {
		d := f.newDevice(fmt.Sprint("device-", number), kindOf(number))
		d.isFlaky = true
		ids = append(ids, d.id)
		if number%25 == 0 {
			tasks = append(tasks, f.onLibrary(d))
		} else {
			tasks = append(tasks, func(ctx context.Context) { d.roam(ctx, f.addresses) })
		}
	}
	return ids, f.background(tasks...)
}

// onLibrary runs a device that listens on both brokers at once, and restarts now and then.
func (f *fixture) onLibrary(d *device) func(context.Context) {
	options := client.Options{
		Brokers: f.addresses, TLS: f.loginOf(d.id.Name, "device").tls, Dir: f.t.TempDir(), Timeout: patience, Logger: slog.New(slog.DiscardHandler),
		Subscriptions: []client.Subscription{{Filter: "{tenant}/{name}/commands/#"}},
		Handler: func(_ context.Context, delivery client.Delivery) error {
			f.log.Received(d.id, string(delivery.Payload), false)
			return nil
		},
	}
	return func(ctx context.Context) {
		for running := true; running; running = store.Sleep(ctx, between(d.random, 0, 2*time.Second)) {
			c, err := client.Open(options)
			if err != nil {
				f.t.Error(err)
				return
			}
			store.Sleep(ctx, between(d.random, 5*time.Second, 25*time.Second))
			if err := c.Close(); err != nil {
				f.t.Error(err)
			}
			f.log.Disconnected(d.id)
		}
	}
}

// startWatcher has an application on broker a listen to all commands, which gives the link something to carry.
// It acknowledges each, and that must not count as a delivery.
func (f *fixture) startWatcher() (heard *atomic.Int64) {
	heard = new(atomic.Int64)
	watcher := f.loginOf("watcher", "application")
	f.background(func(ctx context.Context) {
		for running := true; running; running = store.Sleep(ctx, 100*time.Millisecond) {
			c, err := watcher.dial(ctx, f.addresses[throughA])
			if err != nil {
				continue
			}
			_ = c.subscribe(tenant+"/+/commands/#", 1) // listening fails too
			_ = listen(ctx, c, func(p packet) error {
				if p.kind != v5.PUBLISH {
					return nil
				}
				heard.Add(1)
				if p.qos == 0 {
					return nil
				}
				return c.answer(v5.PUBACK, p.id)
			})
			c.drop()
		}
	})
	return heard
}

// senders work through their orders no faster than release lets them.
type senders struct {
	each     int
	released atomic.Int64
	busy     sync.WaitGroup
	stop     func()
}

func (f *fixture) startSenders(commands int, devices []store.DeviceID) *senders {
	const count = 20
	all := &senders{each: commands / count}
	var tasks []func(context.Context)
	for number := range count {
		name := fmt.Sprint("sender-", number)
		s, random := f.newSender(name), f.newRandom()
		orders := planOrders(random, name, all.each, devices, number%2 == 0)
		all.busy.Add(1)
		tasks = append(tasks, func(ctx context.Context) {
			defer all.busy.Done()
			for n, o := range orders {
				// A run for one device goes without a pause.
				for (n == 0 || o.Device != orders[n-1].Device) && int64(n) >= all.released.Load() && ctx.Err() == nil {
					time.Sleep(between(random, 0, 100*time.Millisecond))
				}
				s.send(ctx, o)
			}
		})
	}
	all.stop = f.background(tasks...)
	return all
}

func (s *senders) release(share float64) { s.released.Store(int64(share * float64(s.each))) }

// finish releases the rest, and waits. What is not acknowledged at the limit is recorded as that.
func (s *senders) finish() {
	s.release(1)
	overdue := time.AfterFunc(waitLimit, s.stop)
	defer overdue.Stop()
	s.busy.Wait()
}

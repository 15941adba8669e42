//go:build long && unix

package commands

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"time"

	v5 "github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/test/history"
)

const (
	// commandLevels follow a device's commands prefix in each command's topic.
	commandLevels = "cmnd/run"
	// unwelcome begins the payload of a command that an MQTT 5 device refuses.
	unwelcome = "unwelcome"
)

func topicOf(device store.DeviceID) string { return device.String() + "/commands/" + commandLevels }

// kind is what a device's firmware does.
type kind struct {
	isV5, persistent bool
	// mounted has the role stock.
	mounted bool
	qos     byte
}

// kindOf goes through all sixteen.
func kindOf(number int) kind {
	return kind{isV5: number&1 != 0, persistent: number&2 != 0, mounted: number&4 != 0, qos: byte(1 + number>>3&1)}
}

// device is a plain MQTT client with one connection at a time. It records each command before it answers.
type device struct {
	kind
	id     store.DeviceID
	login  login
	log    *history.CommandLog
	random *rand.Rand
	// isFlaky makes it slow to answer, and now and then lose its connection instead.
	isFlaky bool
	// unreleased has, by each broker's address, the packet IDs of the QoS 2 flows that await a PUBREL there.
	unreleased map[string]map[uint16]bool
}

// roam wakes on one broker or the other, and sleeps again, until ctx ends.
func (d *device) roam(ctx context.Context, addresses []string) {
	for ctx.Err() == nil {
		awake, sleep := context.WithTimeout(ctx, between(d.random, time.Second, 12*time.Second))
		err := d.visit(awake, addresses[d.random.IntN(len(addresses))], func() {})
		sleep()
		pause := between(d.random, 50*time.Millisecond, 300*time.Millisecond)
		if err == nil {
			pause = between(d.random, 0, 3*time.Second)
		}
		store.Sleep(ctx, pause)
	}
}

// visit is one connection, which lasts until ctx ends or the broker fails.
func (d *device) visit(ctx context.Context, address string, subscribed func()) error {
	c, err := d.login.dial(ctx, address)
	if err != nil {
		return err
	}
	defer d.log.Disconnected(d.id)
	defer c.drop()
	filter, reading := d.id.String()+"/commands/#", d.id.String()+"/telemetry/stock/awake"
	if d.mounted {
		filter, reading = "cmnd/#", "awake"
	}
	if !c.resumed {
		d.unreleased[address] = map[uint16]bool{}
	}
	// A session can be there without its subscription, if the last connection ended early.
	if err := errors.Join(c.subscribe(filter, d.qos), c.report(reading, "{}")); err != nil {
		return err
	}
	return listen(ctx, c, func(p packet) error {
		if p.kind == v5.SUBACK {
			subscribed()
		}
		return d.take(c, p, d.unreleased[address])
	})
}

// listen returns nil when ctx ends, and an error once the broker has gone or answers no ping.
func listen(ctx context.Context, c *connection, take func(packet) error) error {
	const glance, pingAfter = 200 * time.Millisecond, time.Second
	heard := time.Now()
	for ctx.Err() == nil {
		if c.isQuietFor(glance) {
			if time.Since(heard) < pingAfter {
				continue
			}
			if err := c.ping(); err != nil {
				return err
			}
		}
		p, err := c.read()
		if err == nil {
			err = take(p)
		}
		if err != nil {
			return err
		}
		heard = time.Now()
	}
	return nil
}

var errLinkLost = errors.New("the device has lost its link")

func (d *device) take(c *connection, p packet, unreleased map[uint16]bool) error {
	if p.kind == v5.PUBREL {
		delete(unreleased, p.id)
		return c.answer(v5.PUBCOMP, p.id)
	}
	if p.kind != v5.PUBLISH {
		return nil
	}
	answer := v5.PUBACK
	if p.qos == 2 {
		answer = v5.PUBREC
	}
	// [MQTT-4.3.3-10] A broker that uses such an ID for another command makes the device miss that one.
	if p.qos == 2 && unreleased[p.id] {
		return c.answer(answer, p.id)
	}
	refuses := d.isV5 && strings.HasPrefix(p.payload, unwelcome)
	d.log.Received(d.id, d.nameOf(p), refuses)
	if p.qos == 2 && !refuses {
		unreleased[p.id] = true
	}
	if d.isFlaky {
		time.Sleep(between(d.random, 0, 60*time.Millisecond))
		if d.random.IntN(100) == 0 {
			return errLinkLost
		}
	}
	if refuses {
		return c.answer(answer, p.id, v5.PubackImplementationSpecificError)
	}
	return c.answer(answer, p.id)
}

// nameOf is the payload, unless the topic or the QoS is wrong. Then it is the name of no command that was sent.
func (d *device) nameOf(p packet) string {
	topic := topicOf(d.id)
	if d.mounted {
		topic = commandLevels
	}
	if p.topic != topic || p.qos == 0 || p.qos > d.qos {
		return p.payload + " with a wrong topic or QoS, on " + p.topic
	}
	return p.payload
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

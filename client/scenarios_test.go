package client_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/client"
)

// Every broker under test has these limits, and lets the device publish only under its own name.
const (
	receiveMaximum = 20
	maxPacketSize  = 2000
)

type (
	starter  func(*testing.T) server
	scenario func(*testing.T, starter)
)

// runScenarios checks what has to hold on any maker's broker.
func runScenarios(t *testing.T, start starter) {
	for name, run := range map[string]scenario{
		"in order and once":             inOrderAndOnce,
		"pipelines to Receive Maximum":  pipelines,
		"link cut in flight":            failover(func(p *proxy) { p.cut() }, 0),
		"link goes silent":              failover(func(p *proxy) { p.loses(everything...) }, 500*time.Millisecond),
		"acknowledgements stall":        failover(func(*proxy) {}, 500*time.Millisecond),
		"reboot with flows open":        rebootWithFlowsOpen,
		"held IDs meet new messages":    heldIDsMeetNewMessages,
		"return to a broker":            returnToBroker,
		"one byte over the size limit":  sizeLimit,
		"refusal holds up nothing else": refusal,
		"given up, then a reboot":       givenUpAcrossReboot,

		"copies from all brokers":           copiesAreDropped,
		"command after a failover":          commandAfterFailover,
		"application sees both brokers":     applicationSeesBoth,
		"copy waits for its broker":         copyWaitsForItsBroker,
		"acknowledged after the handler":    acknowledgedAfterHandler,
		"handler fails":                     handlerFails,
		"handler publishes under a backlog": handlerPublishes,
		"acknowledgement is lost":           acknowledgementLost,
		"filter changes":                    filterChanges,
		"messages without an ID":            withoutID,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			run(t, start)
		})
	}
}

func inOrderAndOnce(t *testing.T, start starter) {
	s := start(t)
	sub := s.subscribe(t)
	c := open(t, optionsFor(t, nowhere(t), startProxy(t, s).url))
	receipts := publish(t, c, 500)
	must(t, c.Flush(patient(t)))
	if status := c.Status(); status.Pending != 0 || status.Bytes != 0 || status.Broker == "" {
		t.Errorf("after Flush the status is %+v", status)
	}
	wantPayloads(t, sub.await(t, receipts), receipts)
}

func pipelines(t *testing.T, start starter) {
	p := startProxy(t, start(t))
	p.loses(packets.PUBCOMP)
	c := open(t, optionsFor(t, p.url))
	publish(t, c, 3*receiveMaximum)
	p.await(t, packets.PUBCOMP, receiveMaximum)
	if sent, pending := len(p.saw(packets.PUBLISH)), c.Status().Pending; sent != receiveMaximum || pending != 3*receiveMaximum {
		t.Fatalf("with no PUBCOMP, %d messages were sent and %d are pending", sent, pending)
	}
}

func failover(fault func(*proxy), timeout time.Duration) scenario {
	return func(t *testing.T, start starter) {
		second := start(t)
		sub := second.subscribe(t)
		a, b := startProxy(t, start(t)), startProxy(t, second)
		a.loses(packets.PUBREC)
		// The second broker is out of reach until the first has had its turn, however slow the machine.
		options := optionsFor(t, a.url, b.url)
		if timeout > 0 {
			options.Timeout = timeout
			b.loses(everything...)
		}
		c := open(t, options)
		receipts := publish(t, c, 100)
		a.await(t, packets.PUBREC, receiveMaximum)
		b.loses()
		fault(a)
		wantAcknowledged(t, receipts...)
		sub.await(t, receipts)

		for i, packet := range a.saw(packets.PUBLISH)[:receiveMaximum] {
			first := packet.(*packets.Publish)
			for _, again := range b.saw(packets.PUBLISH) {
				if again := again.(*packets.Publish); bytes.Equal(again.Payload, first.Payload) && !reflect.DeepEqual(again.Properties, first.Properties) {
					t.Fatalf("message %d changed from %v to %v", i, first, again)
				}
			}
			if !bytes.Equal(first.Payload, receipts[i].Payload()) {
				t.Fatalf("message %d was first sent with other bytes", i)
			}
		}
	}
}

// leaveFlowsOpen ends a client while the broker holds a window of its packet IDs.
func leaveFlowsOpen(t *testing.T, p *proxy, options client.Options, count int) []*client.Receipt {
	p.loses(packets.PUBREL)
	c := open(t, options)
	receipts := publish(t, c, count)
	p.await(t, packets.PUBREL, receiveMaximum)
	must(t, c.Close())
	wantError(t, receipts[0].Wait(patient(t)), client.ErrClosed, "stays in the outbox")
	p.await(t, packets.DISCONNECT, 1)
	p.loses()
	return receipts
}

func rebootWithFlowsOpen(t *testing.T, start starter) {
	s := start(t)
	sub, p := s.subscribe(t), startProxy(t, s)
	options := optionsFor(t, p.url)
	before := leaveFlowsOpen(t, p, options, 50)

	c := open(t, options)
	wantPayloads(t, payloads(c.Recovered()), before)
	wantAcknowledged(t, c.Recovered()...)
	sub.await(t, before)
	must(t, c.Close())
	if left := open(t, options).Recovered(); len(left) != 0 {
		t.Fatalf("%d acknowledged messages came back", len(left))
	}
}

func heldIDsMeetNewMessages(t *testing.T, start starter) {
	s := start(t)
	sub, p := s.subscribe(t), startProxy(t, s)
	leaveFlowsOpen(t, p, optionsFor(t, p.url), receiveMaximum)

	// With another outbox, nothing tells the client what the session holds.
	receipts := publish(t, open(t, optionsFor(t, p.url)), 50)
	wantAcknowledged(t, receipts...)
	sub.await(t, receipts)
	if connacks := p.saw(packets.CONNACK); len(connacks) != 2 || !connacks[1].(*packets.Connack).SessionPresent {
		t.Fatalf("want one more connection, on the old session; got %v", connacks)
	}
}

func returnToBroker(t *testing.T, start starter) {
	first := start(t)
	sub := first.subscribe(t)
	a, b := startProxy(t, first), startProxy(t, start(t))
	a.loses(packets.PUBREL)
	c := open(t, optionsFor(t, a.url, b.url))
	publish(t, c, receiveMaximum)
	a.await(t, packets.PUBREL, receiveMaximum)
	a.cut()
	must(t, c.Flush(patient(t)))

	a.loses()
	b.cut()
	eventually(t, "the first broker", func() bool { return c.Status().Broker == a.url })
	receipts := publish(t, c, 50)
	wantAcknowledged(t, receipts...)
	sub.await(t, receipts)
}

func sizeLimit(t *testing.T, start starter) {
	s := start(t)
	sub, p := s.subscribe(t), startProxy(t, s)
	c := open(t, optionsFor(t, p.url))
	ofSize := func(n int) *client.Receipt {
		return publishOne(t, c, client.Message{Topic: topic, Created: time.Unix(1e9, 0), Body: map[string]string{"s": strings.Repeat("x", n)}})
	}
	wantAcknowledged(t, ofSize(1000))
	size, err := p.saw(packets.PUBLISH)[0].WriteTo(&bytes.Buffer{})
	must(t, err)
	fits := 1000 + maxPacketSize - int(size)

	over, exact := ofSize(fits+1), ofSize(fits)
	wantError(t, over.Wait(patient(t)), client.ErrTooLarge, "2001 bytes")
	wantAcknowledged(t, exact)
	sub.await(t, publish(t, c, 1))
	wantPayloads(t, payloads(c.GivenUp()), []*client.Receipt{over})
	if sent, links := len(p.saw(packets.PUBLISH)), len(p.saw(packets.CONNECT)); sent != 3 || links != 1 {
		t.Fatalf("%d messages were sent on %d connections, want 3 on 1", sent, links)
	}
}

func refusal(t *testing.T, start starter) {
	s := start(t)
	sub, p := s.subscribe(t), startProxy(t, s)
	c := open(t, optionsFor(t, p.url))
	refused := publishOne(t, c, client.Message{Topic: "1/valve/telemetry"})
	later := publish(t, c, 5)
	wantError(t, refused.Wait(patient(t)), client.ErrRefused, "0x87")
	wantError(t, c.Flush(patient(t)), client.ErrGivenUp, "1/valve/telemetry")
	wantPayloads(t, sub.await(t, later), later)
	must(t, c.Discard(refused))
	must(t, c.Flush(patient(t)))
	if sent := len(p.saw(packets.PUBLISH)); sent != 6 {
		t.Fatalf("%d messages were sent, want 6", sent)
	}
}

func givenUpAcrossReboot(t *testing.T, start starter) {
	s := start(t)
	sub, p := s.subscribe(t), startProxy(t, s)
	p.loses(packets.PUBLISH)
	options := optionsFor(t, p.url)
	options.SessionExpiry = 100 * time.Millisecond
	c := open(t, options)
	expired := publish(t, c, 3)
	wantError(t, c.Flush(patient(t)), client.ErrExpired, "and 2 more")
	must(t, c.Close())

	options.Brokers, options.SessionExpiry = []string{startProxy(t, s).url}, 0
	c = open(t, options)
	later := publish(t, c, 1)
	wantPayloads(t, sub.await(t, later), later)
	givenUp := c.GivenUp()
	wantPayloads(t, payloads(givenUp), expired)
	wantError(t, givenUp[0].Wait(patient(t)), client.ErrExpired, "no broker acknowledged it in 100ms")

	must(t, c.Discard(givenUp[0]))
	resent, err := c.Resend(givenUp[1:]...)
	must(t, err)
	must(t, c.Flush(patient(t)))
	wantPayloads(t, sub.await(t, resent), append(later, expired[1:]...))
	must(t, c.Close())
	if left := open(t, options).Recovered(); len(left) != 0 {
		t.Fatalf("%d collected messages came back", len(left))
	}
}

package broker_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func (s site) drops() (entries []ledger.Entry) {
	changes, err := s.Admin().Drops(s.t.Context(), ledger.Mark{}, model.Walk{})
	must(s.t, err)
	for _, numbered := range changes.Entries {
		entries = append(entries, numbered.Entry)
	}
	return entries
}

func (c *rawClient) publishTimes(count int, topic, payload string) {
	for range count {
		c.publish(topic, payload)
	}
}

func (c *rawClient) leave() {
	c.send(&packets.Disconnect{Properties: &packets.Properties{}})
	c.expectEnd()
}

// provocation makes the client "a" the cause of one entry, and returns its count.
type provocation struct {
	reason        ledger.Reason
	direction     ledger.Direction
	client, topic string
	adjust        func(*broker.Options)
	provoke       func(s site) uint64
}

var provocations = []provocation{
	{ledger.NoSubscribers, ledger.Reception, "a", "7/x", nil, func(s site) uint64 {
		s.application("a").publishTimes(3, "7/x", "m")
		return 3
	}},
	{ledger.NotAuthorized, ledger.Reception, "a", "8/x", nil, func(s site) uint64 {
		s.application("a").publishTimes(3, "8/x", "m")
		return 3
	}},
	{ledger.InvalidTopic, ledger.Reception, "a", "7" + strings.Repeat("/", 200), nil, func(s site) uint64 {
		s.application("a").publishTimes(2, "7"+strings.Repeat("/", 200), "m")
		return 2
	}},
	{ledger.RateLimits, ledger.Reception, "a", "7/a/telemetry", func(o *broker.Options) {
		o.Limits.Rate.Client.Bytes, o.Limits.Rate.Patience = 1, time.Millisecond
	}, func(s site) uint64 {
		s.application("a").publishTimes(4, "7/a/telemetry", strings.Repeat("m", 1000))
		return 3
	}},
	{ledger.PacketTooLarge, ledger.Reception, "a", "7/x", func(o *broker.Options) { o.Limits.MaxPacketSize = 200 }, func(s site) uint64 {
		for range 2 {
			c := s.application("a")
			c.send(publishPacket("7/x", 1, 1, make([]byte, 300)))
			c.expectDisconnect(0x95)
		}
		return 2
	}},
	{ledger.QuotaExceeded, ledger.Reception, "a", "7/a/telemetry", func(o *broker.Options) { o.Limits.Tenant.Journal = 2500 }, func(s site) uint64 {
		s.application("a").publishTimes(5, "7/a/telemetry", strings.Repeat("m", 1000))
		return 3
	}},
	{ledger.InflightWindowExceeded, ledger.Reception, "a", "7/a/telemetry", func(o *broker.Options) { o.Limits.ReceiveMaximum = 1 }, func(s site) uint64 {
		c := s.application("a")
		c.send(publishPacket("7/a/telemetry", 2, 1, nil))
		expect[*packets.Pubrec](c)
		c.send(publishPacket("7/a/telemetry", 2, 2, nil))
		c.expectDisconnect(0x93)
		return 1
	}},
	{ledger.ChannelNotWritable, ledger.Delivery, "a", "7/x", func(o *broker.Options) { o.Limits.ClientBuffer = 64 << 10 }, func(s site) uint64 {
		const sent = 500 // more than the sockets hold
		stalled := s.application("a").subscribe("7/x", 0)
		s.application("b").publishTimes(sent, "7/x", strings.Repeat("m", 60_000))
		return sent - uint64(len(stalled.topicsUntilQuiet()))
	}},
	{ledger.DeliveryFailed, ledger.Delivery, "a", "7/x", nil, func(s site) uint64 {
		s.application("a").subscribe("7/x", 0).leave()
		s.application("b").publishTimes(3, "7/x", "m")
		return 3
	}},
	{ledger.ProcessingGiveUp, ledger.Delivery, "jobs", "7/jobs", func(o *broker.Options) {
		o.Channels["jobs"] = config.Channel{Type: config.ChannelQueue, Filter: "+/jobs", Timeout: time.Hour, DeadLetter: "dead", MaxAttempts: 2}
		o.Channels["dead"] = config.Channel{Type: config.ChannelAppend, Filter: "+/dead"}
	}, func(s site) uint64 {
		worker := s.application("a").subscribe("7/jobs", 1)
		s.application("b").publish("7/jobs", "m")
		for range 2 {
			worker.send(&packets.Puback{PacketID: expect[*packets.Publish](worker).PacketID, ReasonCode: 0x80, Properties: &packets.Properties{}})
		}
		return 1
	}},
	{ledger.InternalError, ledger.Reception, "a", "7/a/telemetry", nil, func(s site) uint64 {
		var late bytes.Buffer
		for range 3 {
			_, _ = publishPacket("7/a/telemetry", 0, 0, nil).WriteTo(&late)
		}
		c := s.application("a")
		var stopping sync.WaitGroup
		stopping.Go(s.Stop)
		expect[*packets.Disconnect](c)
		c.send(&late)
		_ = c.conn.Close()
		stopping.Wait()
		s.Restart(nil)
		return 3
	}},
	{ledger.QueueTrimmed, ledger.Delivery, "d", "7/d/commands", func(o *broker.Options) { o.Limits.DeviceQueue.Messages = 2 }, func(s site) uint64 {
		dial(s.t, s.Addr(), s.authority.Device(s.t, "7", "d")).connect(connectPacket("d")).subscribe("7/d/commands", 1).leave()
		s.application("a").publishTimes(5, "7/d/commands", "m")
		return 3
	}},
	{ledger.Expired, ledger.Delivery, "a", "7/x", nil, func(s site) uint64 {
		s.application("a").subscribe("7/x", 1).leave()
		c, p := s.application("b"), publishPacket("7/x", 1, 1, nil)
		p.Properties.MessageExpiry = new(uint32(1))
		for range 2 {
			c.send(p)
			expect[*packets.Puback](c)
		}
		return 2
	}},
	{ledger.FloorPassed, ledger.Delivery, "a", "+/log", func(o *broker.Options) {
		o.Channels["log"] = config.Channel{Type: config.ChannelAppend, Filter: "+/log", Retention: config.Retention{Records: 2}}
	}, func(s site) uint64 {
		s.application("a").subscribe("7/log", 1).leave()
		s.application("b").publishTimes(5, "7/log", "m")
		return 3
	}},
	{ledger.Discarded, ledger.Delivery, "telemetry", "+/+/telemetry/#", nil, func(s site) uint64 {
		s.application("a").publishTimes(3, "7/a/telemetry", "m")
		_, err := s.Admin().Seek(s.t.Context(), model.SeekRequest{Channel: "telemetry", Route: "telemetry", To: "end", Discard: true})
		must(s.t, err)
		return 3
	}},
	{ledger.JournalDamaged, ledger.Reception, "", "", nil, func(s site) uint64 {
		s.application("a").publishTimes(3, "7/a/telemetry", strings.Repeat("m", 1000))
		s.Restart(func(o *broker.Options) {
			logs, err := filepath.Glob(filepath.Join(o.Dir, "*.log"))
			must(s.t, err)
			must(s.t, os.Truncate(logs[0], 2000))
			_, err = broker.Folders{}.Salvage(o.Dir, o.Channels)
			must(s.t, err)
		})
		return 1 // for a loss of unknown size
	}},
}

func TestEachReasonIsCountedExactly(t *testing.T) {
	t.Parallel()
	for _, explained := range ledger.Reasons {
		t.Run(string(explained.Reason), func(t *testing.T) {
			p := provocations[slices.IndexFunc(provocations, func(p provocation) bool { return p.reason == explained.Reason })]
			s := start(t, p.adjust)
			count := p.provoke(s)
			testenv.Eventually(t, "the drops", func() bool { return len(s.drops()) > 0 && s.drops()[0].Drops >= count })
			s.Restart(nil)
			entries := s.drops()
			if e := entries[0]; len(entries) != 1 || e.Reason != p.reason || e.Direction != p.direction || e.ClientID != p.client || e.Topic != p.topic || e.Drops != count {
				t.Errorf("got %+v, want %d drops", entries, count)
			}
		})
	}
}

func TestAnEntrySaysWhoTheClientIs(t *testing.T) {
	s := start(t, nil)
	s.dial("billing").connect(connectPacket("instance-1")).publish("8/x", "m")
	e := s.drops()[0]
	if e.Tenant != "7" || e.Name != "billing" || e.CertificateName != "billing" || e.ClientType != "application" || e.QoS != 1 || !strings.Contains(e.Detail, "may not publish") {
		t.Errorf("got %+v", e)
	}
}

func TestSizesAreThoseOnTheWire(t *testing.T) {
	s := start(t, nil)
	c, p := s.application("a"), publishPacket("7/a/telemetry", 1, 1, make([]byte, 5000))
	p.Properties = &packets.Properties{MessageExpiry: new(uint32(1)), User: []packets.User{{Key: "v", Value: "1"}}}
	var encoded bytes.Buffer
	size, err := p.WriteTo(&encoded)
	must(t, err)
	c.send(&encoded)
	expect[*packets.Puback](c)
	c.send(publishPacket("7/a/telemetry", 1, 1, make([]byte, 70_000)))
	c.expectDisconnect(0x95)
	report, err := s.Admin().Traffic(t.Context(), traffic.Query{})
	if got := report.SizeSummary(); err != nil || got.Messages != 1 || got.Largest != int(size) || got.TooLarge != 1 {
		t.Errorf("got %+v and %v, want %d bytes", got, err, size)
	}
}

package hub

import (
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

// loss is a reason with its particulars.
type loss struct {
	reason ledger.Reason
	detail string
}

var (
	lostAway          = loss{ledger.DeliveryFailed, "QoS 0 does not wait for a subscriber that is away"}
	lostUnread        = loss{ledger.DeliveryFailed, "the session or the shared subscription ended before the message was acknowledged"}
	lostRefused       = loss{ledger.DeliveryFailed, "the subscriber answered with a failing reason code"}
	lostToSize        = loss{ledger.PacketTooLarge, "over the subscriber's Maximum Packet Size"}
	lostToBuffer      = loss{ledger.ChannelNotWritable, "limits.client_buffer was full, or the client was short of memory"}
	lostToHeldIDs     = loss{ledger.QuotaExceeded, "the client is short of memory, and has many QoS 2 publishes that wait for PUBREL; send fewer at once"}
	lostRight         = loss{ledger.NotAuthorized, "the role lost its right to the topic while the message waited"}
	lostToTrimming    = loss{ledger.QueueTrimmed, "the queue was at limits.device_queue.messages, or in memory at 16 times limits.client_buffer or short of memory"}
	lostToExpiry      = loss{ledger.Expired, "its Message Expiry Interval or limits.device_queue.ttl had passed"}
	lostToRetention   = loss{ledger.FloorPassed, "the channel's retention, or a full disk, removed them"}
	lostToShutdown    = loss{ledger.InternalError, "the broker was stopping"}
	lostBehindRefusal = loss{ledger.DeliveryFailed, "it came behind a refused publish, for which MQTT 3 ends the connection"}
	lostToRevocation  = loss{ledger.NotAuthorized, "the name was revoked while its will waited"}
	lostToDrain       = loss{ledger.Discarded, "a drain sent its client away, which could not come back within the will's delay"}
	lostToMove        = loss{ledger.Discarded, "the client of this retained will has since published to its topic on another broker"}
	lostToExpulsion   = loss{ledger.NotAuthorized, "the client's credentials no longer held"}
	lostToDamage      = loss{ledger.JournalDamaged, "the record is unreadable in the journal"}
	lostInSalvage     = loss{ledger.JournalDamaged, "a salvage of the journal could not recover the record"}
	lostOfRetained    = loss{ledger.JournalDamaged, "some retained messages of this filter are unreadable in the journal"}
)

// lossOf says how the ledger counts a refused publish.
func lossOf(refusal *wire.Error) loss {
	reason := ledger.InternalError
	switch refusal.Reason {
	case wire.NotAuthorized:
		reason = ledger.NotAuthorized
	case wire.TopicInvalid:
		reason = ledger.InvalidTopic
	case wire.QuotaExceeded:
		reason = ledger.QuotaExceeded
	case wire.PacketTooLarge:
		reason = ledger.PacketTooLarge
	case wire.ReceiveMaxExceeded:
		reason = ledger.InflightWindowExceeded
	case wire.MalformedPacket, wire.PayloadFormatInvalid, wire.KeepAliveTimeout, wire.UseAnotherServer, wire.AdministrativeAction:
		reason = ledger.DeliveryFailed
	default:
	}
	return loss{reason, refusal.Detail}
}

// dropRecorder passes each message that is refused or given up to the ledger.
type dropRecorder struct {
	env   *env
	total uint64
	// mustBeSaved has the ledger saved with this round. The round has a drop whose publisher is told that it was accepted, or takes drops back.
	mustBeSaved bool

	// sweeps counts those that are under way, and named the subscribers that they have named.
	sweeps, named int
	unnamed       map[unnamedDrops]uint64
	last          unnamedDrops
	lastCount     uint64
}

// namedPerSweep bounds the ledger's entries for one sweep. An entry costs far more than a match does,
// and a sweep cannot be interrupted.
const namedPerSweep = 2000

// unnamedDrops is what the ledger still says of the subscribers beyond that.
type unnamedDrops struct {
	tenant, topic string
	qos           byte
	why           loss
}

// record counts messages for the client that who names. Canaries are no one's data, so they are left out.
func (d *dropRecorder) record(who ledger.Entry, direction ledger.Direction, m *wire.Message, count uint64, why loss) {
	if count == 0 || strings.HasPrefix(m.Topic, mqtt.CanaryPrefix) && who.Tenant == config.SystemTenant {
		return
	}
	d.total += count
	d.env.OnDrop(describeDrop(who, direction, m, count, why, d.env.now))
}

// fromPublisher counts a message that its publisher could not hand over.
func (d *dropRecorder) fromPublisher(s *session, m *wire.Message, why loss) {
	d.record(s.ledgerEntry(), ledger.Reception, m, 1, why)
}

// acknowledge is fromPublisher for a message that is acknowledged all the same. The entry is then
// all that is left of it, so the round has to save the ledger.
func (d *dropRecorder) acknowledge(s *session, m *wire.Message, why loss) {
	e := s.ledgerEntry()
	e.Acknowledged = 1
	why.detail = "acknowledged and given up: " + why.detail
	d.total++
	d.mustBeSaved = true
	d.env.OnDrop(describeDrop(e, ledger.Reception, m, 1, why, d.env.now))
}

// skipped counts the records from an offset on that an operator has moved a consumer past.
func (d *dropRecorder) skipped(c *consumer, from, count uint64, detail string) {
	who := c.owner.ledgerEntry()
	who.Skips = []ledger.Skip{{Consumer: c.owner.common().serial, From: from, Drops: count, At: ledger.Time(d.env.nanos())}}
	d.record(who, ledger.Delivery, &wire.Message{Topic: c.channel.Channel.Filter}, count, loss{ledger.Discarded, detail})
}

// rewound takes back what skipped has counted from the offset on.
func (d *dropRecorder) rewound(c *consumer, offset uint64) {
	if d.env.OnRewind == nil {
		return
	}
	key := c.owner.ledgerEntry().Key
	key.Reason, key.Direction, key.Topic = ledger.Discarded, ledger.Delivery, c.channel.Channel.Filter
	d.env.OnRewind(ledger.Rewind{Key: key, Consumer: c.owner.common().serial, Offset: offset})
	d.mustBeSaved = true
}

// forSubscriber counts a message that a session or a group will never have.
func (d *dropRecorder) forSubscriber(to owner, m *wire.Message, why loss) { d.forOwner(to, m, 1, why) }

// forOwner is forSubscriber for several messages. Late in a sweep, it names only the tenant.
func (d *dropRecorder) forOwner(to owner, m *wire.Message, count uint64, why loss) {
	if d.sweeps == 0 || d.named < namedPerSweep {
		d.named++
		d.record(to.ledgerEntry(), ledger.Delivery, m, count, why)
		return
	}
	like := unnamedDrops{tenant: to.client().Tenant, topic: m.Topic, qos: m.QoS, why: why}
	if like != d.last {
		d.addLast()
		d.last = like
	}
	d.lastCount += count
}

// addLast moves the latest run of like drops to unnamed. A sweep is mostly one run, which so costs one look-up.
func (d *dropRecorder) addLast() {
	if d.lastCount == 0 {
		return
	}
	if d.unnamed == nil {
		d.unnamed = map[unnamedDrops]uint64{}
	}
	d.unnamed[d.last] += d.lastCount
	d.lastCount = 0
}

// beginSweep starts a step that can drop something for every subscriber, such as a broadcast. One may set off another.
func (d *dropRecorder) beginSweep() {
	if d.sweeps == 0 {
		d.named = 0
	}
	d.sweeps++
}

// endSweep counts the subscribers that were not named, under their tenants.
func (d *dropRecorder) endSweep() {
	d.sweeps--
	d.addLast()
	for like, count := range d.unnamed {
		who := ledger.Entry{Key: ledger.Key{Tenant: like.tenant}}
		d.record(who, ledger.Delivery, &wire.Message{Topic: like.topic, QoS: like.qos}, count, like.why)
	}
	d.unnamed = nil
}

func describeDrop(e ledger.Entry, direction ledger.Direction, m *wire.Message, count uint64, why loss, now time.Time) ledger.Entry {
	e.Direction = direction
	e.Topic, e.QoS = m.Topic, m.QoS
	e.Reason, e.Detail = why.reason, why.detail
	e.Drops = count
	e.Last = ledger.Time(now.UnixNano())
	return e
}

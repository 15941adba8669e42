package hub

import (
	"container/list"
	"encoding/json"
	"strings"
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/disk"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

const (
	// A report ends at about reportBytes, by an estimate of sightingBytes for each device beside its texts.
	reportBytes    = 96 << 10
	sightingBytes  = 280
	reportsPerTick = 8
	// While ingest has maxWaitingReports to acknowledge, changes wait in memory, where a later one replaces an earlier.
	maxWaitingReports = 64
	// Beyond maxUnreported devices that wait so, one that has come and gone without a report is forgotten.
	maxUnreported    = 50_000
	maxClientIDBytes = 256

	// A device's last message is looked at every shortestMessageGap. A large fleet takes turns, at devicesPerSecond
	// or as many more as it takes to get round in longestMessageGap.
	shortestMessageGap = 5 * time.Second
	longestMessageGap  = time.Minute
	devicesPerSecond   = 500
)

var presencePublisher = &journal.Publisher{Tenant: config.SystemTenant, Name: "presence"}

// device is a name that is connected, or whose leaving is not reported yet.
type device struct {
	// Sighting has no At, which each report sets.
	presence.Sighting
	conns []*Conn // the latest last

	// These are as in its last report.
	wasOnline       bool
	reportedMessage int64

	lookedAt time.Time
	// These are its places in the lists of the same names, or nil.
	online, unreported *list.Element
}

// presenceTable reports which devices are connected. It gathers changes between ticks, so a device costs one sighting
// however often it reconnects meanwhile.
type presenceTable struct {
	env      *env
	disk     *disk.Budget
	channels *channelTable

	devices map[holder]*device
	// online has first the device that was looked at longest ago, and unreported the one that changed first.
	online, unreported list.List
	reportedOnline     int
	// isBehind says that the next tick may not be enough for what is unreported.
	isBehind  bool
	isStopped bool
	stamps    stamps
	tickedAt  time.Time
}

// arrive follows the CONNECT of any client.
func (t *presenceTable) arrive(c *Conn) {
	key := c.session.key
	isDevice := c.session.rights.Type == config.ClientDevice && key.Name != "" && key.Tenant != "" && key.Tenant != config.SystemTenant
	// A device is not online for having an HTTP connection, over which no command can reach it.
	if !t.env.Commands.On() || t.isStopped || !isDevice || c.http != nil {
		return
	}
	d := t.devices[holderOf(key)]
	if d == nil {
		d = &device{Sighting: presence.Sighting{Tenant: key.Tenant, Name: key.Name}}
		t.devices[holderOf(key)] = d
	}
	if !d.Online {
		d.Online, d.lookedAt = true, t.env.now
		d.online = t.online.PushBack(d)
	}
	if c.session.since >= d.ConnectedAt || len(d.conns) == 0 {
		d.describe(c)
	}
	c.device = d
	d.conns = append(d.conns, c)
	t.changed(d)
}

// describe takes what a sighting says of the latest connection.
func (d *device) describe(c *Conn) {
	id := c.session.key.ClientID
	if len(id) > maxClientIDBytes {
		id = strings.Clone(strings.ToValidUTF8(id[:maxClientIDBytes], ""))
	}
	d.Role, d.ClientID, d.ConnectedAt = c.session.role, id, c.session.since
	d.Address, d.CertificateExpires = c.origin.Address, c.origin.CertificateExpires
}

// leave follows the end of any connection.
func (t *presenceTable) leave(c *Conn, because string) {
	d := c.device
	if d == nil {
		return
	}
	c.device = nil
	d.conns = without(d.conns, c)
	d.LeftAt, d.LeftBecause = t.env.nanos(), because
	t.changed(d)
	if len(d.conns) > 0 {
		d.describe(d.conns[len(d.conns)-1])
		return
	}
	t.online.Remove(d.online)
	d.Online, d.online = false, nil
	if !d.wasOnline && t.unreported.Len() > maxUnreported {
		t.settle(d)
	}
}

func (t *presenceTable) changed(d *device) {
	if d.unreported == nil {
		d.unreported = t.unreported.PushBack(d)
	}
}

// settle takes a device from the unreported ones, and forgets it if it has left.
func (t *presenceTable) settle(d *device) {
	t.unreported.Remove(d.unreported)
	d.unreported = nil
	if !d.Online {
		delete(t.devices, holder{d.Tenant, d.Name})
	}
}

func (t *presenceTable) reportAll() {
	for e := t.online.Front(); e != nil; e = e.Next() {
		t.changed(e.Value.(*device))
	}
	t.isBehind = t.unreported.Len() > 0
}

func (t *presenceTable) reportStop() {
	t.isStopped = true
	for t.online.Len() > 0 {
		t.leave(t.online.Front().Value.(*device).conns[0], leftAtStop)
	}
	for t.unreported.Len() > 0 {
		if wrote := t.writeReport(); !wrote {
			return
		}
	}
	t.isBehind = false
}

// reset forgets all devices, for commands that are turned off.
func (t *presenceTable) reset() {
	for _, d := range t.devices {
		for _, c := range d.conns {
			c.device = nil
		}
	}
	clear(t.devices)
	t.online.Init()
	t.unreported.Init()
	t.reportedOnline, t.isBehind = 0, false
}

// waits reports whether the store may lack something that is due. Commands must be on.
func (t *presenceTable) waits() bool { return t.isBehind || t.waitingReports() > 0 }

func (t *presenceTable) waitingReports() uint64 {
	return t.channels.builtInRoute(config.PresenceRoute).cursor.Left()
}

func (t *presenceTable) tick() {
	t.lookForMessages()
	for range reportsPerTick {
		if t.unreported.Len() == 0 || t.waitingReports() >= maxWaitingReports {
			break
		}
		if wrote := t.writeReport(); !wrote {
			break
		}
	}
	t.isBehind = t.unreported.Len() > 0
}

// lookForMessages finds devices that have published since their last report. So a publish has only to set a field.
func (t *presenceTable) lookForMessages() {
	elapsed := min(t.env.now.Sub(t.tickedAt).Abs(), longestMessageGap)
	t.tickedAt = t.env.now
	rate := max(devicesPerSecond, float64(t.online.Len())/longestMessageGap.Seconds())
	for range min(int(rate*elapsed.Seconds())+1, t.online.Len()) {
		d := t.online.Front().Value.(*device)
		if t.env.now.Sub(d.lookedAt).Abs() < shortestMessageGap {
			return
		}
		t.lookAt(d)
		if d.LastMessage != d.reportedMessage {
			t.changed(d)
		}
	}
}

func (t *presenceTable) lookAt(d *device) {
	d.lookedAt = t.env.now
	t.online.MoveToBack(d.online)
}

// writeReport appends one record with the devices that have waited longest, unless the disk has no room for it.
func (t *presenceTable) writeReport() (wrote bool) {
	report := presence.Report{Run: t.env.run}
	at, bytes := t.stamps.next(t.env.nanos()), 0
	for e := t.unreported.Front(); e != nil && bytes < reportBytes; e = e.Next() {
		s := e.Value.(*device).Sighting
		s.At = at
		report.Sightings = append(report.Sightings, s)
		bytes += sightingBytes + len(s.Tenant) + len(s.Name) + len(s.Role) + len(s.ClientID)
	}
	payload, err := json.Marshal(report)
	record := journal.Record{Message: wire.Message{Topic: mqtt.PresenceTopic, QoS: 1, Payload: payload}, Publisher: presencePublisher, Arrived: t.env.nanos()}
	if !t.env.check(err) || t.disk.Lacks(record.Size()) {
		return false
	}
	t.channels.append(t.channels.named(config.PresenceRoute), &record)
	for range report.Sightings {
		t.noteReported(t.unreported.Front().Value.(*device))
	}
	return true
}

func (t *presenceTable) noteReported(d *device) {
	if d.wasOnline {
		t.reportedOnline--
	}
	if d.Online {
		t.reportedOnline++
		t.lookAt(d)
	}
	d.wasOnline, d.reportedMessage = d.Online, d.LastMessage
	t.settle(d)
}

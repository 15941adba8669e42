package hub_test

import (
	"encoding/binary"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/goleak"

	"github.com/holdfast-mqtt/holdfast/broker/internal/commit"
	"github.com/holdfast-mqtt/holdfast/broker/internal/drops"
	"github.com/holdfast-mqtt/holdfast/broker/internal/hub"
	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const plenty = 1 << 40

var ingestIdentity = rights.Identity{Tenant: "system", Name: "ingest", Role: "ingest"}

// rig is a hub on a disk that forgets what was not synced, with a clock that the test moves.
type rig struct {
	t    testing.TB
	name string
	// linked are the other brokers of a test of the link.
	linked  []string
	disk    *vfs.MemFS
	wrap    func(vfs.FS) vfs.FS
	config  *config.Config
	journal *journal.Journal
	ledger  *drops.Ledger
	hub     *hub.Hub
	now     time.Time
	free    int64
	random  *rand.Rand
	drops   []ledger.Entry
	// The stopwatch moves on by step at each reading, so by default all work is free.
	stopwatch, step time.Duration
	recordsRead     int
}

// countedJournal counts the records that the hub takes from the journal.
type countedJournal struct {
	*journal.Journal
	read *int
}

func (j countedJournal) Record(log, offset uint64) (*journal.Record, error) {
	*j.read++
	return j.Journal.Record(log, offset)
}

func (j countedJournal) Records(log, offset uint64, maxBytes int) ([]journal.Record, error) {
	records, err := j.Journal.Records(log, offset, maxBytes)
	*j.read += len(records)
	return records, err
}

func newRig(t testing.TB, settings *config.Config) *rig {
	r := &rig{
		t: t, name: "a", disk: vfs.NewCrashableMem(), config: settings, free: plenty,
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), random: rand.New(rand.NewPCG(1, 2)),
	}
	t.Cleanup(r.close)
	return r
}

// loadConfig merges YAML texts over what init writes, less its commands.
func loadConfig(t testing.TB, overlays ...string) *config.Config {
	t.Helper()
	base, err := config.Initial{}.Render()
	must(t, err)
	source := config.Source{Dir: config.Dir(t.TempDir()), Base: base}
	for i, text := range append([]string{"commands: null"}, overlays...) {
		source.Overlays = append(source.Overlays, filepath.Join(string(source.Dir), strconv.Itoa(i)+".yaml"))
		must(t, os.WriteFile(source.Overlays[i], []byte(text), 0o600))
	}
	settings, _, err := config.Load(source)
	must(t, err)
	return settings
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) open() (err error) {
	r.disk.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: uint64(r.free), TotalBytes: plenty})
	var disk vfs.FS = r.disk
	if r.wrap != nil {
		disk = r.wrap(disk)
	}
	logger := slog.New(slog.DiscardHandler)
	r.journal, err = journal.Open("data/journal", disk, logger)
	if err != nil {
		return err
	}
	c := r.config
	r.ledger, err = drops.Open(r.journal, c.Drops, 1)
	if err != nil {
		r.close()
		return err
	}
	r.hub, err = hub.Open(countedJournal{r.journal, &r.recordsRead}, hub.Config{
		Rules: r.rules(), Name: r.name, Commands: c.Commands, Channels: c.Channels, Routes: c.Routes, Logger: logger,
		Stopwatch: r.readStopwatch, Random: r.random.Uint64, OnDrop: r.noteDrop,
	}, r.now)
	if err == nil {
		err = r.commit(true)
	}
	if err != nil {
		r.close()
	}
	return err
}

func (r *rig) readStopwatch() time.Duration {
	r.stopwatch += r.step
	return r.stopwatch
}

// noteDrop gives the ledger only what a round has to save, since tests of memory and time would measure the rest.
func (r *rig) noteDrop(d ledger.Entry) {
	r.drops = append(r.drops, d)
	if d.Acknowledged > 0 {
		r.ledger.Record(d)
	}
}

func (r *rig) commit(sync bool) error {
	return commit.NewPipeline(r.hub, r.journal, r.ledger).CommitAndWait(sync)
}

func (r *rig) rules() hub.Rules {
	c := r.config
	return hub.Rules{Limits: c.Limits, Roles: c.Roles, Tenants: c.Tenants, Serves: c.Brokers[r.name].Tenants, Link: r.linkRules()}
}

func (r *rig) close() {
	if r.journal != nil {
		_ = r.journal.Close()
		r.journal, r.hub = nil, nil
	}
}

// cutPower loses whatever was not synced. The hub has to be opened again.
func (r *rig) cutPower() {
	survivor := r.disk.CrashClone(vfs.CrashCloneCfg{})
	r.close()
	r.disk = survivor
}

// round runs events, and then whatever further rounds the hub asks for.
func (r *rig) round(events func()) {
	r.t.Helper()
	r.hub.Begin(r.now)
	events()
	must(r.t, r.commit(false))
	for i := 0; r.hub.Busy(); i++ {
		if i == 10_000 {
			r.t.Fatal("the hub stays busy")
		}
		must(r.t, r.commit(false))
	}
}

func (r *rig) wait(d time.Duration) {
	r.now = r.now.Add(d)
	r.round(func() { r.hub.Tick(r.free) })
	must(r.t, r.commit(true))
}

// peer is a client's end of one connection.
type peer struct {
	rig     *rig
	conn    *hub.Conn
	version wire.Version
	got     []received
	closed  bool
	clogged int
}

func (r *rig) dial(identity rights.Identity, request wire.Connect) *peer {
	if request.Version == 0 {
		request.Version = wire.V5
	}
	if request.ReceiveMaximum == 0 {
		request.ReceiveMaximum = 65535
	}
	request.WantsProblems = true
	p := &peer{rig: r, version: request.Version}
	p.conn = hub.NewConn(p, identity, hub.Origin{Address: "test"})
	p.send(wire.Packet{Type: wire.TypeConnect, Connect: &request})
	return p
}

func (p *peer) send(packet wire.Packet) { p.rig.hub.Handle(p.conn, &packet) }

func (p *peer) Backlog() int { return p.clogged }

func (p *peer) Send(reply hub.Reply) {
	for data := reply.Data; len(data) > 0; {
		length, size := binary.Uvarint(data[1:])
		end := 1 + size + int(length)
		p.got, data = append(p.got, parse(data[0], data[1+size:end], p.version)), data[end:]
	}
	p.closed = p.closed || reply.Close
}

func (p *peer) take() []received {
	got := p.got
	p.got = nil
	return got
}

// received is a packet from the hub, read without the product's own codec.
type received struct {
	kind           wire.Type
	id             uint16
	codes          []byte
	qos            byte
	dup, retain    bool
	present        bool
	topic, payload string
	numbers        map[byte][]uint32
	texts          map[byte]string
	userProperties [][2]string
}

type cursor []byte

func (c *cursor) take(n int) []byte {
	taken := (*c)[:n]
	*c = (*c)[n:]
	return taken
}

func (c *cursor) number(size int) (n uint32) {
	for _, b := range c.take(size) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (c *cursor) varint() uint32 {
	n, size := binary.Uvarint(*c)
	c.take(size)
	return uint32(n)
}

func (c *cursor) text() string { return string(c.take(int(c.number(2)))) }

func parse(first byte, body cursor, version wire.Version) received {
	m := received{kind: wire.Type(first >> 4), numbers: map[byte][]uint32{}, texts: map[byte]string{}}
	switch m.kind {
	case wire.TypeConnack:
		m.present, m.codes = body.number(1) == 1, []byte{byte(body.number(1))}
	case wire.TypePublish:
		m.qos, m.dup, m.retain, m.topic = first>>1&3, first&8 != 0, first&1 != 0, body.text()
		if m.qos > 0 {
			m.id = uint16(body.number(2))
		}
	case wire.TypeDisconnect:
		m.codes = []byte{byte(body.number(1))}
	case wire.TypeSuback, wire.TypeUnsuback:
		m.id = uint16(body.number(2))
	case wire.TypePingresp:
	default:
		m.id = uint16(body.number(2))
		if len(body) > 0 {
			m.codes = []byte{byte(body.number(1))}
		}
	}
	if version == wire.V5 && len(body) > 0 {
		m.readProperties(body.take(int(body.varint())))
	}
	if m.kind == wire.TypePublish {
		m.payload = string(body)
	} else {
		m.codes = append(m.codes, body...)
	}
	return m
}

func (m *received) readProperties(list cursor) {
	sizes := map[byte]int{0x01: 1, 0x02: 4, 0x13: 2, 0x21: 2, 0x22: 2, 0x23: 2, 0x27: 4}
	for len(list) > 0 {
		switch id := byte(list.number(1)); {
		case sizes[id] > 0:
			m.numbers[id] = append(m.numbers[id], list.number(sizes[id]))
		case id == 0x0B:
			m.numbers[id] = append(m.numbers[id], list.varint())
		case id == 0x26:
			m.userProperties = append(m.userProperties, [2]string{list.text(), list.text()})
		default:
			m.texts[id] = list.text()
		}
	}
}

package hub_test

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/holdfast-mqtt/holdfast/broker/internal/commit"
	"github.com/holdfast-mqtt/holdfast/broker/internal/rights"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/purge"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt/wire"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

// TestScripts plays the scenarios in testdata, which testdata/README.md explains.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	must(t, err)
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		for _, scenario := range strings.Split(strings.ReplaceAll(string(text), "\r", ""), "=== ")[1:] {
			name, body, _ := strings.Cut(scenario, "\n")
			t.Run(filepath.Base(file)+"/"+name, func(t *testing.T) { play(t, strings.Split(body, "\n")) })
		}
	}
}

func play(t *testing.T, lines []string) {
	s := &script{rig: newRig(t, loadConfig(t)), peers: map[string]*peer{}}
	playSteps(t, lines, s.run, s.output)
}

func playSteps(t *testing.T, lines []string, run func(step string), output func() []string) {
	for i := 0; i < len(lines); i++ {
		step := lines[i]
		if step == "" || step[0] == '#' {
			continue
		}
		var want []string
		for ; i+1 < len(lines) && strings.HasPrefix(lines[i+1], "  "); i++ {
			want = append(want, strings.TrimSpace(lines[i+1]))
		}
		quiet := strings.HasPrefix(step, "given ")
		run(strings.TrimPrefix(step, "given "))
		if got := output(); !quiet && !slices.Equal(got, want) {
			t.Fatalf("after line %d: %s\ngot:\n  %s\nwant:\n  %s", i+1-len(want), step, strings.Join(got, "\n  "), strings.Join(want, "\n  "))
		}
	}
}

type script struct {
	snapshot *vfs.MemFS
	*rig
	overlays []string
	peers    map[string]*peer
	notes    []string
	verbose  bool

	dispatcher dispatcher
}

// words are a command's plain words, and its options.
type words struct {
	t       testing.TB
	plain   []string
	options map[string]string
	users   []byte
}

func split(t testing.TB, command string) words {
	w := words{t: t, options: map[string]string{}}
	for _, word := range strings.Fields(command) {
		name, value, isOption := strings.Cut(word, "=")
		if user, isUser := strings.CutPrefix(name, "u:"); isUser {
			w.users = wire.AppendUserProperty(w.users, user, value)
		} else if isOption {
			w.options[name] = value
		} else {
			w.plain = append(w.plain, word)
		}
	}
	return w
}

func (w words) has(flag string) bool { return slices.Contains(w.plain[2:], flag) }

func (w words) parse(text string) uint32 {
	n, err := strconv.ParseUint(text, 0, 32)
	must(w.t, err)
	return uint32(n)
}

func (w words) number(option string, otherwise uint32) uint32 {
	if text, ok := w.options[option]; ok {
		return w.parse(text)
	}
	return otherwise
}

func (s *script) run(step string) {
	verb, rest, _ := strings.Cut(step, " ")
	switch verb {
	case "config":
		s.overlays = append(s.overlays, rest)
		s.config = loadConfig(s.t, s.overlays...)
		return
	case "verbose":
		s.verbose = true
		return
	case "revert":
		s.close()
		s.disk = s.snapshot
		s.note(s.open())
		return
	case "crash", "restart":
		if verb == "restart" && s.hub != nil {
			must(s.t, commit.Last(s.hub, s.journal))
		}
		s.cutPower()
		s.note(s.open())
		return
	}
	if s.hub == nil {
		must(s.t, s.open())
	}
	switch verb {
	case "snapshot":
		s.snapshot = s.disk.CrashClone(vfs.CrashCloneCfg{})
	case "reload":
		s.round(s.reload)
		must(s.t, s.commit(true))
	case "wait":
		d, err := time.ParseDuration(rest)
		must(s.t, err)
		s.wait(d)
	case "free":
		s.free = int64(split(s.t, rest).parse(rest))
		s.wait(time.Second)
	case "dispatch":
		s.round(func() { s.dispatch(split(s.t, step)) })
	case "admin":
		s.round(func() { s.admin(split(s.t, step)) })
		must(s.t, s.commit(true))
	default:
		s.round(func() {
			for command := range strings.SplitSeq(step, ";") {
				s.client(split(s.t, command))
			}
		})
	}
}

func (s *script) reload() {
	err := s.hub.Reconfigure(s.config.Channels, s.config.Routes, s.config.Commands)
	s.note(err)
	if err == nil {
		s.hub.Reload(s.rules())
	}
}

func (s *script) note(err error) {
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), ";")
		s.notes = append(s.notes, "error: "+first)
	}
}

func (s *script) admin(w words) {
	say := func(format string, args ...any) { s.notes = append(s.notes, fmt.Sprintf(format, args...)) }
	o := w.options
	switch w.plain[1] {
	case "seek":
		result, err := s.hub.Seek(model.SeekRequest{
			Channel: w.plain[2], To: w.plain[3], Route: o["route"], Client: o["client"], Group: o["group"], Tenant: o["tenant"], Discard: w.has("discard"),
			DryRun: w.has("dry"),
		}, "root")
		s.note(err)
		if err == nil {
			say("moved from %d to %d, discarded %d", result.From, result.To, result.Discarded)
		}
	case "routes":
		for _, r := range s.hub.Status().Routes {
			say("%s backlog=%d lag=%.0f members=%v discards=%d", r.Name, r.Backlog, r.LagSeconds, r.Members, len(r.Discards))
		}
	case "channels":
		for _, c := range s.hub.Channels(0) {
			say("%s floor=%d end=%d", c.Name, c.Floor, c.End)
			for _, reader := range c.Consumers {
				say("%s %s lag=%d", reader.Kind, reader.Name, reader.Lag)
			}
		}
	case "sessions":
		for _, c := range s.hub.Sessions(model.SessionQuery{}) {
			say("%s %s connected=%t queued=%d warning=%t", c.ClientID, c.Type, c.Connected, c.Queued, c.Warning != "")
		}
	case "purge":
		now := s.hub.Purges().Now.Truncate(time.Millisecond).Add(time.Duration(w.number("lead", 0)) * time.Second)
		_, err := s.hub.AddPurges([]purge.Purge{{Scope: purge.Scope{Tenant: w.plain[2], Device: o["device"]}, Before: now, At: now}}, "root")
		if err != nil {
			say("refused")
		}
	case "drain":
		left, err := s.hub.SetDrain(model.DrainRequest{Undo: w.has("undo"), Reference: o["to"]}, "root")
		s.note(err)
		say("backlog=%d behind=%d", left.Backlog, left.Behind)
	case "backup":
		logs, err := s.hub.Logs(model.Period{})
		must(s.t, err)
		s.hub.NoteBackup([]model.Mark{{Channel: logs[0].Channel, Log: logs[0].Log, Offset: logs[0].Until}})
	case "hold":
		_, err := s.hub.Hold(model.Hold{Seconds: int(w.parse(w.plain[2]))}, "root")
		s.note(err)
	case "disk":
		disk := s.hub.Status().Disk
		say("used=%d refusing=%t", disk.UsedBytes, disk.Refusing != "")
	case "remove":
		_, err := s.hub.RemoveSessions(model.Owner{Tenant: "7", Name: w.plain[2]}, "root")
		s.note(err)
	case "stuck":
		for _, c := range s.hub.Status().Stuck {
			say("%s %s times=%d record=%t", c.ClientID, c.Reason, c.Times, c.CouldRecord)
		}
	case "habits":
		for _, stray := range traffic.Merge([]traffic.Report{s.hub.Traffic()}).Nonconformers {
			say("%s %s", stray.Name, listing.Nonconformers([]traffic.Nonconformer{stray})[0].Cells()[4])
		}
	case "disconnect":
		_, err := s.hub.Disconnect(model.SessionQuery{ClientID: w.plain[2]}, "root")
		s.note(err)
	default:
		s.t.Fatalf("unknown command %v", w.plain)
	}
}

var ackTypes = map[string]wire.Type{"puback": wire.TypePuback, "pubrec": wire.TypePubrec, "pubrel": wire.TypePubrel, "pubcomp": wire.TypePubcomp}

func (s *script) client(w words) {
	name, verb := w.plain[0], w.plain[1]
	p := s.peers[name]
	switch verb {
	case "connect":
		s.peers[name] = s.dial(identityOf(w), connectOf(w))
	case "publish":
		packet := wire.Packet{Type: wire.TypePublish, ID: uint16(w.number("id", 1)), Alias: uint16(w.number("alias", 0)), Message: messageOf(w, w.plain[2], w.plain[3])}
		if w.has("oversized") {
			packet.Refusal = &wire.Error{Reason: wire.PacketTooLarge, Detail: "too large"}
		}
		if w.has("overrate") {
			s.hub.Shed(p.conn, &packet, "too fast")
		} else {
			p.send(packet)
		}
	case "subscribe", "unsubscribe":
		packet := wire.Packet{Type: wire.TypeSubscribe, ID: 9}
		if verb == "unsubscribe" {
			packet.Type = wire.TypeUnsubscribe
		}
		for text := range strings.SplitSeq(w.plain[2], ",") {
			packet.Subscriptions = append(packet.Subscriptions, wire.Subscription{
				Filter: strings.Trim(text, "-") + strings.Repeat("/x", int(w.number("deeper", 0))), QoS: byte(w.number("qos", 1)), ID: w.number("sid", 0), NoLocal: w.has("nolocal"),
				RetainAsPublished: w.has("aspublished"), RetainHandling: wire.RetainHandling(w.number("handling", 0)),
			})
		}
		p.send(packet)
	case "puback", "pubrec", "pubrel", "pubcomp":
		for _, id := range w.plain[2:] {
			p.send(wire.Packet{Type: ackTypes[verb], ID: s.parseID(w, id), Reason: wire.Reason(w.number("reason", 0))})
		}
	case "ping":
		p.send(wire.Packet{Type: wire.TypePingreq})
	case "disconnect":
		packet := wire.Packet{Type: wire.TypeDisconnect, Reason: wire.Reason(w.number("reason", 0))}
		if _, ok := w.options["expiry"]; ok {
			packet.SessionExpiry = new(w.number("expiry", 0))
		}
		p.send(packet)
	case "vanish":
		s.hub.Close(p.conn, nil)
		delete(s.peers, name)
	case "clog":
		p.clogged = 1 << 30
	case "unclog":
		p.clogged = 0
		s.hub.Writable(p.conn)
	default:
		s.t.Fatalf("unknown command %v", w.plain)
	}
}

func identityOf(w words) rights.Identity {
	name := w.plain[0]
	if as, ok := w.options["as"]; ok {
		parts := strings.Split(as, "/")
		return rights.Identity{Tenant: parts[0], Name: parts[1], Role: parts[2]}
	}
	switch name[0] {
	case 'i':
		return ingestIdentity
	case 'p':
		if strings.HasPrefix(name, "plug") {
			return rights.Identity{Tenant: "7", Name: name, Role: "stock"}
		}
	case 'd':
		return rights.Identity{Tenant: "7", Name: name, Role: "device"}
	}
	return rights.Identity{Tenant: "7", Name: name, Role: "application"}
}

func connectOf(w words) wire.Connect {
	request := wire.Connect{
		ClientID: w.plain[0], CleanStart: w.has("clean"), SessionExpiry: w.number("session", 3600), AuthMethod: w.options["auth"],
		ReceiveMaximum: uint16(w.number("window", 0)), MaxPacketSize: w.number("size", 0),
		AliasMaximum: uint16(w.number("aliases", 0)), KeepAlive: uint16(w.number("keepalive", 0)), WantsFirstMarks: w.has("firstmarks"),
	}
	if id, ok := w.options["id"]; ok {
		request.ClientID = id
	}
	if w.has("v31") {
		request.Version = wire.V31
	}
	if w.has("v311") {
		request.Version = wire.V311
	}
	if topic, ok := w.options["will"]; ok {
		request.Will = &wire.Will{Message: messageOf(w, topic, "gone"), Delay: w.number("delay", 0)}
	}
	return request
}

func messageOf(w words, topic, payload string) wire.Message {
	m := wire.Message{Topic: strings.Trim(topic, "-"), Payload: []byte(strings.Trim(payload, "-")), QoS: byte(w.number("qos", 1)), Retain: w.has("retain"), Properties: w.users}
	m.Payload = append(m.Payload, strings.Repeat(".", int(w.number("pad", 0)))...)
	m.Topic += strings.Repeat("/x", int(w.number("deeper", 0))) + strings.Repeat("x", int(w.number("longer", 0)))
	if topic, ok := w.options["response"]; ok {
		m.Properties = append(binary.BigEndian.AppendUint16(append(m.Properties, 0x08), uint16(len(topic))), topic...)
	}
	_, m.Expires = w.options["expiry"]
	if m.Expires {
		m.Expiry = w.number("expiry", 0)
	}
	return m
}

func (s *script) output() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(s.peers)) {
		p := s.peers[name]
		for _, m := range p.take() {
			lines = append(lines, name+" "+s.describe(&m))
		}
		if p.closed {
			lines, p.closed = append(lines, name+" closed"), false
		}
	}
	for _, d := range s.drops {
		line := fmt.Sprintf("drop %d %s %s %.70s", d.Drops, d.Reason, d.ClientID, d.Topic)
		if d.Acknowledged > 0 {
			line += " acknowledged"
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	lines, s.drops, s.notes = append(lines, s.notes...), nil, nil
	return lines
}

var packetNames = strings.Fields("- - CONNACK PUBLISH PUBACK PUBREC PUBREL PUBCOMP - SUBACK - UNSUBACK - PINGRESP DISCONNECT")

func (s *script) describe(m *received) string {
	parts := []string{packetNames[m.kind]}
	add := func(when bool, format string, args ...any) {
		if when {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	isResults := m.kind == wire.TypeSuback || m.kind == wire.TypeUnsuback
	add(m.id != 0 && !isResults, "%s", s.nameID(m.id))
	add(m.kind == wire.TypePublish, "%s %s", cmp.Or(m.topic, "-"), s.describePayload(m))
	for _, code := range m.codes {
		add(code != 0 || isResults, "0x%02X", code)
	}
	add(m.kind == wire.TypePublish && m.qos != 1, "qos=%d", m.qos)
	add(m.present, "present")
	add(m.dup, "dup")
	add(m.retain, "retain")
	for _, property := range []struct {
		id   byte
		name string
	}{{0x02, "expiry"}, {0x0B, "sid"}, {0x13, "keepalive"}, {0x23, "alias"}} {
		for _, value := range slices.Sorted(slices.Values(m.numbers[property.id])) {
			add(true, "%s=%d", property.name, value)
		}
	}
	add(m.texts[0x08] != "", "response=%s", m.texts[0x08])
	add(m.texts[0x12] != "", "assigned")
	add(m.texts[0x1C] != "", "to=%s", m.texts[0x1C])
	for _, pair := range m.userProperties {
		routine := slices.Contains([]string{"_j", "_o", "_c", "_r", "t"}, pair[0])
		add(!routine || s.verbose, "u:%s=%s", pair[0], pair[1])
	}
	add(s.verbose && m.texts[0x1F] != "", "(%s)", m.texts[0x1F])
	return strings.Join(parts, " ")
}

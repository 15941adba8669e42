package audit

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"
	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/dedupe"
	"github.com/holdfast-mqtt/holdfast/ingest"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/load"
	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const topic = "1/pump/telemetry/flow"

var quiet = slog.New(slog.DiscardHandler)

// plant is two brokers and a store. Its workers run only when a test says so.
type plant struct {
	Sources
	t         testing.TB
	db        *storetest.Database
	authority *brokertest.Authority
	a, b      *brokertest.Broker
}

func onEachStore(t *testing.T, test func(*testing.T, *plant)) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) { test(t, newPlant(t, db)) })
}

// onSQLite is for what does not depend on the store.
func onSQLite(t *testing.T) *plant {
	t.Parallel()
	return newPlant(t, storetest.New(t, "sqlite"))
}

func newPlant(t testing.TB, db *storetest.Database) *plant {
	return newPlantWith(t, db, config.Commands{})
}

func newPlantWith(t testing.TB, db *storetest.Database, commands config.Commands) *plant {
	p := &plant{t: t, db: db, authority: brokertest.NewAuthority(t)}
	p.Store, p.Config = db, &config.Config{Brokers: map[string]config.Broker{}, Commands: commands}
	start := func(name string) *brokertest.Broker {
		return brokertest.Start(t, p.authority, func(o *broker.Options) {
			o.Name, o.Logger, o.Commands = name, quiet, commands
			if commands.On() {
				o.Roles = map[string]config.Role{"device": {Type: config.ClientDevice, Publish: []string{"{tenant}/{name}/#"}}}
			}
			p.Config.Brokers[name], p.Config.Routes = config.Broker{Admin: o.Admin}, o.Routes
		})
	}
	p.a, p.b = start("a"), start("b")
	dir := config.Dir(t.TempDir())
	storetest.Must(t, os.CopyFS(dir.PKI(), os.DirFS(filepath.Dir(p.authority.Files(t, pki.Admin()).CA))))
	var err error
	p.Fleet, err = fleet.Open(dir, p.Config.Brokers, p.Config.OwnBrokerNames(), quiet)
	storetest.Must(t, err)
	t.Cleanup(p.Fleet.Close)
	return p
}

// message takes properties as name=value.
func message(payload string, properties ...string) *packets.Publish {
	m := &packets.Publish{Topic: topic, QoS: 1, Payload: []byte(payload), Properties: &packets.Properties{}}
	for _, property := range properties {
		name, value, _ := strings.Cut(property, "=")
		m.Properties.User = append(m.Properties.User, packets.User{Key: name, Value: value})
	}
	return m
}

func good(n int) *packets.Publish { return message(`{"c":1790000000}`, "i="+storetest.ID(n)) }

func on(topic string, m *packets.Publish) *packets.Publish {
	m.Topic = topic
	return m
}

// publish sends as the device that the first topic names, and waits for the acknowledgements.
func (p *plant) publish(to *brokertest.Broker, messages ...*packets.Publish) {
	p.t.Helper()
	levels := strings.Split(messages[0].Topic, "/")
	conn, err := tls.Dial("tcp", to.Addr(), p.authority.Device(p.t, levels[0], levels[1]))
	storetest.Must(p.t, err)
	defer func() { _ = conn.Close() }()
	var out bytes.Buffer
	_, _ = (&packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: "pump-7", CleanStart: true, Properties: &packets.Properties{}}).WriteTo(&out)
	for i, m := range messages {
		m.PacketID = uint16(i + 1)
		_, _ = m.WriteTo(&out)
	}
	_, err = out.WriteTo(conn)
	storetest.Must(p.t, err)
	in := bufio.NewReader(conn)
	for range len(messages) + 1 {
		packet, err := packets.ReadPacket(in)
		storetest.Must(p.t, err)
		if ack, ok := packet.Content.(*packets.Puback); ok && ack.ReasonCode != 0 {
			p.t.Fatalf("the broker refused: %v", ack)
		}
	}
}

// flood publishes new messages with UUIDs of version 7.
func (p *plant) flood(ctx context.Context, to *brokertest.Broker, secure *tls.Config, messages, bytes int) error {
	conn, err := load.Dial(ctx, load.Client{Address: to.Addr(), TLS: secure, ID: "flood"})
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Publish(ctx, load.Stream{Topic: topic, Tenant: "1", Messages: messages, PayloadBytes: bytes, QoS: 1, InFlight: 200})
}

func (p *plant) fill(to *brokertest.Broker, messages, bytes int) {
	p.t.Helper()
	storetest.Must(p.t, p.flood(p.t.Context(), to, p.authority.Device(p.t, "1", "pump"), messages, bytes))
}

func (p *plant) startIngest() (stop func()) {
	secure := p.authority.Ingest(p.t)
	worker, err := ingest.New(ingest.Options{Name: "1", Routes: p.Config.Routes, Store: p.db, Logger: quiet,
		Commands: command.SettingsOf(p.Config), Intake: command.NewIntake(p.db, quiet),
		Brokers: []ingest.Broker{{Name: "a", URL: p.a.URL(), TLS: secure}, {Name: "b", URL: p.b.URL(), TLS: secure}}})
	storetest.Must(p.t, err)
	return storetest.Start(p.t, worker.Run)
}

func (p *plant) startDedupe() (stop func()) {
	worker, err := dedupe.New(dedupe.Options{Name: "1", Routes: p.Config.Routes, Tenants: p.Config.Tenants, Store: p.db, Logger: quiet})
	storetest.Must(p.t, err)
	return storetest.Start(p.t, worker.Run)
}

// ingest moves the brokers' backlogs to the inbox.
func (p *plant) ingest() {
	p.t.Helper()
	defer p.startIngest()()
	testenv.Eventually(p.t, "the routes to drain", func() bool {
		var backlog uint64
		for _, route := range append(p.a.Status().Routes, p.b.Status().Routes...) {
			backlog += route.Backlog
		}
		return backlog == 0
	})
}

func (p *plant) dedupe() {
	p.t.Helper()
	defer p.startDedupe()()
	p.db.AwaitEmptyInbox()
}

func (p *plant) drain() {
	p.t.Helper()
	p.ingest()
	p.dedupe()
}

func (p *plant) seek(on *brokertest.Broker, to string) {
	p.t.Helper()
	_, err := on.Admin().Seek(p.t.Context(), model.SeekRequest{Channel: "telemetry", Route: "telemetry", To: to, Discard: true})
	storetest.Must(p.t, err)
}

func (p *plant) setPolicy(policy config.Policy) {
	route := p.Config.Routes["telemetry"]
	route.Policy = policy
	p.Config.Routes = map[string]config.Route{"telemetry": route}
}

func (p *plant) deleteByHand(collection, id string) {
	p.t.Helper()
	p.db.Tamper(fmt.Sprintf(`DELETE FROM %s WHERE id = '%s'`, collection, id),
		bson.D{{Key: "delete", Value: collection}, {Key: "deletes", Value: bson.A{bson.M{"q": bson.M{"id": id}, "limit": 0}}}})
}

func (p *plant) audit(options Options) (report Report, missing []Copy) {
	p.t.Helper()
	options.OnMissing = func(c Copy) error {
		missing = append(missing, c)
		return nil
	}
	report, err := Run(p.t.Context(), p.Sources, options)
	storetest.Must(p.t, err)
	return report, missing
}

// wantSums audits everything, and returns the records with no state. It works out Records itself.
func (p *plant) wantSums(when string, sums Sums) []Copy {
	p.t.Helper()
	report, missing := p.audit(Options{})
	sums.Records = sums.Stored + sums.Duplicates + sums.Failed + sums.Waiting + sums.Discarded + sums.Removed + sums.PossiblyRemoved + sums.Purged + sums.Missing
	want(p.t, when, report.Total, sums)
	want(p.t, when+": named", uint64(len(missing)), sums.Missing)
	want(p.t, fmt.Sprint(when, ": balanced, with the problems ", report.Problems), report.Balanced, sums.Missing == 0)
	want(p.t, when+": no error", report.Err() == nil, report.Balanced)
	return missing
}

func want[T any](t testing.TB, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, wanted)
	}
}

func wantWords[T any](t testing.TB, got T, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(fmt.Sprint(got), word) {
			t.Fatalf("want %q in %v", word, got)
		}
	}
}

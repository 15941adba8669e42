package broker_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"github.com/holdfast-mqtt/holdfast/broker"
	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/model/presence"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

func turnCommandsOn(o *broker.Options) {
	o.Commands = config.DefaultCommands()
	o.Commands.Filter = "+/+/commands/#"
}

func TestDispatchOffersACommandAndLearnsItsOutcome(t *testing.T) {
	t.Parallel()
	authority, address := brokertest.NewAuthority(t), ""
	b := brokertest.Start(t, authority, func(o *broker.Options) { address = o.Admin })
	device := dial(t, b.Addr(), authority.Device(t, "1", "pump")).connect(connectPacket("pump")).subscribe("1/pump/commands/#", 1)
	if _, err := b.Admin().CommandState(t.Context()); err == nil || !strings.Contains(err.Error(), "has no commands") {
		t.Fatalf("without commands: %v", err)
	}
	must(t, b.Reload(turnCommandsOn))
	viewer := admin.NewClient("https://"+address, authority.Client(t, config.SystemTenant, "viewer", config.RoleViewer))
	defer viewer.Close()
	if _, err := viewer.Listeners(t.Context(), handover.Watch{}); err == nil || !strings.Contains(err.Error(), "the role admin") {
		t.Fatalf("as a viewer: %v", err)
	}

	var watch handover.Watch
	await := func(outcome handover.Outcome) (found handover.Listener) {
		testenv.Eventually(t, "the outcome "+string(outcome), func() bool {
			changes, err := b.Admin().Listeners(t.Context(), watch)
			must(t, err)
			watch.Run, watch.Revision = changes.Run, changes.Revision
			if len(changes.Listeners) == 1 {
				found = changes.Listeners[0]
			}
			return found.Name == "pump" && found.Outcome == outcome
		})
		return found
	}
	offer := handover.Offer{
		Connection: await("").Connection, Token: "t", NotAfter: math.MaxInt64, Topic: "1/pump/commands/valve", Payload: []byte("open"), QoS: 2,
		ContentType: "text/plain", ResponseTopic: "1/pump/telemetry/answers", CorrelationData: []byte{0, 255}, PayloadFormat: 1,
	}
	// JSON takes six bytes for each of these.
	for offer.Size()+60_000 < handover.MaxBatchBytes {
		offer.Properties = append(offer.Properties, handover.Property{Name: "n", Value: strings.Repeat("<", 50_000)})
	}
	_, err := b.Admin().Offer(t.Context(), handover.Batch{Run: watch.Run, Offers: []handover.Offer{offer}})
	must(t, err)
	got := expect[*packets.Publish](device)
	if p := got.Properties; string(got.Payload) != "open" || got.QoS != 1 || p.ContentType != offer.ContentType || p.ResponseTopic != offer.ResponseTopic ||
		string(p.CorrelationData) != "\x00\xff" || *p.PayloadFormat != 1 || len(p.User) != len(offer.Properties) {
		t.Errorf("got %.500v", got)
	}
	await(handover.InFlight)
	device.send(&packets.Puback{PacketID: got.PacketID, Properties: &packets.Properties{}})
	await(handover.Acknowledged)
	if watch.Run.Broker() != "a" || strings.Contains(b.Logs(), admin.PathOffers) {
		t.Errorf("the run is %s, and the log has:\n%s", watch.Run, b.Logs())
	}
}

func TestIngestHearsOfADeviceAndOfTheBrokersStop(t *testing.T) {
	t.Parallel()
	authority := brokertest.NewAuthority(t)
	b := brokertest.Start(t, authority, turnCommandsOn)
	ingest := dial(t, b.Addr(), authority.Ingest(t)).connect(connectPacket("ingest")).subscribe("$share/_presence/"+mqtt.PresenceTopic, 1)
	next := func() presence.Sighting {
		record := expect[*packets.Publish](ingest)
		ingest.send(&packets.Puback{PacketID: record.PacketID, Properties: &packets.Properties{}})
		var report presence.Report
		must(t, json.Unmarshal(record.Payload, &report))
		return report.Sightings[0]
	}
	device := dial(t, b.Addr(), authority.Device(t, "1", "pump")).connect(connectPacket("pump-1"))
	online := next()
	if !online.Online || online.Role != "device" || online.ClientID != "pump-1" || online.Address != device.conn.LocalAddr().String() || online.CertificateExpires <= online.ConnectedAt {
		t.Errorf("got %+v", online)
	}
	state, err := b.Admin().ReportAll(t.Context())
	must(t, err)
	if again := next(); state.Online != 1 || !state.PresenceWaits || again.At <= online.At || again.ConnectedAt != online.ConnectedAt {
		t.Errorf("got %+v, and then %+v", state, again)
	}
	stopped := make(chan struct{})
	go func() {
		b.Stop()
		close(stopped)
	}()
	defer func() { <-stopped }()
	if offline := next(); offline.Online || offline.LeftBecause != "the broker stopped" {
		t.Errorf("got %+v", offline)
	}
	_, _ = device.conn.Close(), ingest.conn.Close() // the broker may have closed them already
}

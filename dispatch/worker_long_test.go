//go:build long

package dispatch

import (
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/storetest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

const allCommands = "1/pump/commands/#"

func order(payload string) *paho.Publish {
	return &paho.Publish{Topic: "1/pump/commands", QoS: 1, Payload: []byte(payload)}
}

func TestLongADeviceOnBothBrokersGetsEachCommandOnceAndWhole(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *storetest.Database) {
		s := newSite(t, db)
		s.startAll()
		s.dispatch("two", nil)
		s.publish("b", &paho.Publish{Topic: "1/pump/commands/valve", QoS: 2, Payload: []byte("early"), Properties: &paho.PublishProperties{
			ResponseTopic: "1/pump/telemetry/answer", CorrelationData: []byte{0, 7}, ContentType: "text/plain", MessageExpiry: new(uint32(3600)),
			User: paho.UserProperties{{Key: "i", Value: "7"}, {Key: "holdfast-key", Value: "valve"}},
		}})
		s.awaitStates("early:pending")
		device := &pump{site: s}
		device.connect("a", allCommands)
		device.connect("b", allCommands)
		s.send(command.Request{Payload: []byte("sent")})
		s.publish("a", order("last"))
		s.awaitStates("early:delivered", "sent:delivered", "last:delivered")

		want(t, "the device's commands", device.payloads(), "[early sent last]")
		first := device.received()[0]
		p := first.Properties
		want(t, "the first", fmt.Sprintln(first.Topic, first.QoS, p.ResponseTopic, hex.EncodeToString(p.CorrelationData), p.ContentType, p.User),
			"1/pump/commands/valve 2 1/pump/telemetry/answer 0007 text/plain [{i 7} {t 1}]\n")
		want(t, "it has the rest of its expiry", p.MessageExpiry != nil && *p.MessageExpiry > 3000 && *p.MessageExpiry <= 3600, true)
	})
}

func TestLongANewerCommandWaitsForAnOlderOneOnABroker(t *testing.T) {
	s := newSQLiteSite(t)
	s.ingest("b")
	s.dispatch("one", func(timing *timing) { timing.stuckAfter = time.Second })
	device := &pump{site: s}
	device.connect("b", allCommands)
	s.publish("a", order("older"))
	s.publish("b", order("newer"))
	s.awaitProblem(func(problem string) bool {
		return strings.Contains(problem, "broker a: ingest has not taken its commands")
	})
	s.awaitStates("newer:pending")

	s.ingest("a")
	s.awaitStates("older:delivered", "newer:delivered")
	want(t, "the device's commands", device.payloads(), "[older newer]")
	s.awaitProblem(func(problem string) bool { return problem == "" })
}

func TestLongADeadBrokersCommandIsLate(t *testing.T) {
	s := newSQLiteSite(t)
	s.ingest("b")
	s.publish("a", order("disconnect"))
	s.brokers["a"].Stop()
	s.dispatch("one", nil)
	device := &pump{site: s}
	device.connect("b", allCommands)
	s.publish("b", order("reconnect"))
	s.awaitStates("reconnect:delivered")

	s.brokers["a"].Restart(nil)
	s.ingest("a")
	s.awaitStates("disconnect:late", "reconnect:delivered")
	want(t, "the device's commands", device.payloads(), "[reconnect]")
}

func TestLongACommandThatIsNotSubscribedToGivesWay(t *testing.T) {
	s := newSQLiteSite(t)
	s.settings.Timeout = time.Second
	s.startAll()
	device := &pump{site: s}
	device.connect("a", "1/pump/commands/valve")
	s.send(command.Request{Topic: "firmware", Payload: []byte("unwanted")})
	testenv.Eventually(t, "a sign", func() bool { return s.commands()[0].Cause == notSubscribed })
	s.send(command.Request{Topic: "valve", Payload: []byte("wanted")})
	s.send(command.Request{Topic: "firmware", Payload: []byte("harmless")})
	s.awaitStates("unwanted:rejected", "wanted:delivered", "harmless:pending")

	device.connect("a", allCommands)
	s.awaitStates("unwanted:rejected", "wanted:delivered", "harmless:delivered")
}

func TestLongACommandWithoutAnAnswerGoesAgainUnlessOnce(t *testing.T) {
	s := newSQLiteSite(t)
	s.startAll()
	s.send(command.Request{Payload: []byte("poison"), Once: true})
	s.send(command.Request{Payload: []byte("poison")})
	s.send(command.Request{Payload: []byte("last")})
	device := &pump{site: s}
	for attempt := range 1 + maxUnanswered {
		hangUp := device.connect([]string{"a", "b"}[attempt%2], allCommands)
		device.await(attempt + 1)
		hangUp()
	}
	device.connect("a", allCommands)
	s.awaitStates("poison:unknown", "poison:unknown", "last:delivered")
	for i, got := range device.received() {
		wanted := min(i, 1) + i/(1+maxUnanswered)
		want(t, fmt.Sprint("the ID of delivery ", i), got.Properties.User.Get("i"), s.commands()[wanted].ID)
	}
}

func TestLongASuccessorSettlesWhatAWorkerLeftInFlight(t *testing.T) {
	s := newSQLiteSite(t)
	_, stop := s.dispatch("one", nil)
	device := &pump{site: s}
	hangUp := device.connect("a", allCommands)
	s.send(command.Request{Payload: []byte("poison"), Once: true})
	device.await(1)
	stop()
	hangUp()
	s.brokers["a"].Restart(nil) // so that no listener leads the successor to the device
	s.dispatch("two", nil)
	s.awaitStates("poison:unknown")
}

func TestLongCommandsExpireAndAreDeleted(t *testing.T) {
	s := newSQLiteSite(t)
	s.send(command.Request{Payload: []byte("brief"), TTL: time.Millisecond})
	s.send(command.Request{Payload: []byte("patient")})
	w, _ := s.dispatch("one", nil)
	s.awaitStates("brief:expired", "patient:pending")

	brief := w.configuration
	brief.Settings.Keep = time.Millisecond
	w.Configure(brief)
	s.awaitStates("patient:pending")

	w.Configure(Configuration{})
	testenv.Eventually(t, "the settings to say off", func() bool {
		_, err := command.SavedSettings(t.Context(), s.db)
		return errors.Is(err, command.ErrOff)
	})
}

func TestLongDevicesThatTheStoreLacksAreReportedAgain(t *testing.T) {
	s := newSQLiteSite(t)
	s.startAll()
	(&pump{site: s}).connect("b", allCommands)
	awaitOnline := func() {
		testenv.Eventually(t, "the device online", func() bool {
			count, err := s.db.CountDevices(t.Context(), store.DeviceQuery{Online: true, Broker: "b"})
			return err == nil && count == 1
		})
	}
	awaitOnline()
	_, err := s.db.RemoveDevices(t.Context(), []store.DeviceID{{Tenant: "1", Name: "pump"}})
	storetest.Must(t, err)
	awaitOnline()
}

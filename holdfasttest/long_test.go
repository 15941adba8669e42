//go:build long

package holdfasttest_test

import (
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/holdfasttest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
)

// serverURL names a real MongoDB, and no database.
func serverURL(t testing.TB) string {
	parsed, err := url.Parse(testenv.MongoURL(t))
	must(t, err)
	parsed.Path = "/"
	return parsed.String()
}

// atOnce runs the subtests side by side, however few processors there are.
func atOnce(t *testing.T, count int, test func(*testing.T)) {
	var tests sync.WaitGroup
	for i := range count {
		tests.Go(func() { t.Run(fmt.Sprint(i), test) })
	}
	tests.Wait()
}

func wantOnlyItsOwnMessage(t *testing.T, s *holdfasttest.Site) {
	t.Helper()
	device := s.Device(t, "1", "pump")
	receipt := publish(t, device, client.Message{Topic: device.Topic()})
	if stored := s.WaitMessages(t, 1); len(stored) != 1 || stored[0].ID != receipt.ID().String() {
		t.Errorf("got %+v", stored)
	}
}

func TestLongTwentySitesRestartTheirBrokersAtOnce(t *testing.T) {
	atOnce(t, 20, func(t *testing.T) {
		s := holdfasttest.Start(t)
		for _, name := range []string{"a", "b", "a"} {
			s.StopBroker(t, name)
			s.StartBroker(t, name)
		}
		wantOnlyItsOwnMessage(t, s)
	})
}

func TestLongSitesShareAServerAndLeaveNothingOnIt(t *testing.T) {
	server := serverURL(t)
	atOnce(t, 4, func(t *testing.T) {
		s := holdfasttest.Start(t, holdfasttest.WithMongoDB(server))
		wantOnlyItsOwnMessage(t, s)
		source, state := s.Databases(t)
		count, err := source.Collection("messages").CountDocuments(t.Context(), bson.D{})
		must(t, err)
		if count != 1 || source.Client() != state.Client() || !strings.Contains(s.StoreURL(), "/"+source.Name()+"?") {
			t.Errorf("%s has %d messages, and the store is %s", source.Name(), count, s.StoreURL())
		}
		// A state that two sites shared would refuse the second insert.
		_, err = state.Collection("totals").InsertOne(t.Context(), bson.M{"_id": "pump"})
		must(t, err)
	})
	names, err := testenv.MongoDatabase(t, testenv.MongoURL(t)).Client().ListDatabaseNames(t.Context(), bson.D{})
	must(t, err)
	if slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "holdfasttest") }) {
		t.Errorf("the server is left with %q", names)
	}
}

func TestLongANamedDatabaseIsKeptAndHasOneSiteAtATime(t *testing.T) {
	named := holdfasttest.WithMongoDB(testenv.MongoURL(t))
	t.Run("first", func(t *testing.T) {
		wantOnlyItsOwnMessage(t, holdfasttest.Start(t, named))
		wantFatal(t, func(t testing.TB) { holdfasttest.Start(t, named) }, t.Name(), "leave the database out")
	})
	if stored := holdfasttest.Start(t, named).WaitMessages(t, 0); len(stored) != 1 {
		t.Errorf("the second site finds %+v", stored)
	}
}

func TestLongAnAbsentServerIsNamed(t *testing.T) {
	t.Parallel()
	address := fmt.Sprint("127.0.0.1:", testenv.FreePort(t))
	wantFatal(t, func(t testing.TB) { holdfasttest.Start(t, holdfasttest.WithMongoDB("mongodb://"+address)) }, "not ready", address)
}

func TestLongATimeOutSaysWhereTheMessagesAre(t *testing.T) {
	t.Parallel()
	s := holdfasttest.Start(t, holdfasttest.WithTimeout(10*time.Second))
	device := s.Device(t, "1", "pump")
	refused, err := device.Publish(t.Context(), client.Message{Topic: "1/valve/telemetry"})
	must(t, err)
	if err := refused.Wait(t.Context()); !errors.Is(err, client.ErrRefused) {
		t.Fatalf("another device's topic gives %v", err)
	}
	bare := s.Certificate(t, "1", "bare", "device")
	run(t, testenv.Program(t, "mosquitto_pub"), "-L", s.URLs()[0]+"/1/bare/telemetry", "-q", "1", "-m", `{"no": "id"}`,
		"--cafile", bare.CAFile, "--cert", bare.CertFile, "--key", bare.KeyFile)
	s.WaitFailures(t, 1)
	s.StopBroker(t, "b")

	t.Log(wantFatal(t, func(t testing.TB) { s.WaitMessages(t, 2) },
		"waited 10s for 2 in messages, but it has 0", "device pump of tenant 1 has 0 pending and 1 given up", "broker b: it is stopped",
		`dropped 1 of client "pump" on "1/valve/telemetry"`, `"1/bare/telemetry" failed as missing_id`, "+/+/telemetry/#"))
}

func TestLongTheCommandWorksOnTheFolder(t *testing.T) {
	t.Parallel()
	holdfast := filepath.Join(t.TempDir(), "holdfast")
	run(t, "go", "build", "-buildvcs=false", "-o", holdfast, "../cmd/holdfast")
	s := holdfasttest.Start(t)
	wantOnlyItsOwnMessage(t, s)
	run(t, holdfast, "--dir", s.Dir(), "status")
	if listed := run(t, holdfast, "--dir", s.Dir(), "messages"); !strings.Contains(listed, "1/pump/telemetry") {
		t.Errorf("the command lists\n%s", listed)
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func BenchmarkStartOnMongoDB(b *testing.B) { benchmarkStart(b, holdfasttest.WithMongoDB(serverURL(b))) }

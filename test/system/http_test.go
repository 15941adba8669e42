//go:build long && unix

package system

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/holdfast-mqtt/holdfast/internal/pki"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/brokertest"
	"github.com/holdfast-mqtt/holdfast/internal/testkit/testenv"
	"github.com/holdfast-mqtt/holdfast/test/history"
)

// httpFixture is a whole site in which each broker has an HTTP listener.
type httpFixture struct {
	*fixture
	addresses [2]string
}

func newHTTPFixture(t *testing.T) httpFixture {
	t.Parallel()
	addresses := [2]string{brokertest.FreeAddress(t), brokertest.FreeAddress(t)}
	const listener = "{listeners: {http: {address: %q, protocol: http}}}"
	f := newFixture(t, fmt.Sprintf("brokers: {a: "+listener+", b: "+listener+"}", addresses[0], addresses[1]))
	f.StartWorkers("1")
	return httpFixture{f, addresses}
}

func (f httpFixture) client(name, role string) *http.Client {
	transport := &http.Transport{TLSClientConfig: f.Certificate(pki.Identity{Tenant: "1", Name: name, Role: role})}
	f.t.Cleanup(transport.CloseIdleConnections)
	return &http.Client{Transport: transport, Timeout: waitLimit}
}

// post returns nil for a 200.
func (f httpFixture) post(client *http.Client, broker int, target, payload string) error {
	response, err := client.Post("https://"+f.addresses[broker]+"/v1/publish/"+target, "application/json", strings.NewReader(payload))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", response.Status, body)
	}
	return nil
}

func (f *fixture) readWhenDrained() (stored history.Stored) {
	testenv.Eventually(f.t, "the inbox to stay empty", func() bool {
		f.AwaitDrained()
		var err error
		stored, err = history.Read(f.t.Context(), f.Database)
		f.must(err)
		return stored.Batches == 0
	})
	return stored
}

func TestLongEachHTTPSuccessIsStoredOnceThroughKills(t *testing.T) {
	const gateways, kills, betweenKills = 16, 4, 500
	f := newHTTPFixture(t)
	var sends history.History
	var interrupted atomic.Int64
	sending, stop := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	defer senders.Wait()
	defer stop()
	for gateway := range gateways {
		client, topic := f.client(deviceName(gateway), "device"), "1/"+deviceName(gateway)+"/telemetry"
		senders.Go(func() {
			broker := gateway % 2
			for n := 0; sending.Err() == nil; n++ {
				id, payload := strconv.Itoa(n), fmt.Sprintf(`{"c": 1790000000, "gateway": %d, "n": %d}`, gateway, n)
				settle := sends.Record(history.Identity{Tenant: "1", ID: id, Topic: topic}, []byte(payload))
				err := f.post(client, broker, topic+"?i="+id, payload)
				if err != nil {
					interrupted.Add(1)
					err = f.post(client, 1-broker, topic+"?i="+id, payload)
				} else if n%10 == 0 {
					_ = f.post(client, 1-broker, topic+"?i="+id, payload) // as if the answer had been lost
				}
				if err != nil {
					settle(history.GivenUp, err)
				} else {
					settle(history.Acknowledged, nil)
				}
			}
		})
	}
	for kill := range kills {
		wanted := sends.Count(history.Acknowledged) + betweenKills
		testenv.Eventually(t, "more successes", func() bool { return sends.Count(history.Acknowledged) >= wanted })
		f.brokers[kill%2].Kill()
		f.brokers[kill%2].Start()
		f.AwaitReady()
	}
	stop()
	senders.Wait()

	stored := f.readWhenDrained()
	t.Logf("%s; %d requests failed", &sends, interrupted.Load())
	history.Check(t, &sends, stored, history.Promise()...)
	if sums := f.wantBalancedBooks(stored); sums.Duplicates == 0 || interrupted.Load() == 0 {
		t.Errorf("nothing was resent or interrupted, so this proves nothing: %+v", sums)
	}
}

func TestLongACommandByHTTPReachesItsDeviceOnce(t *testing.T) {
	f := newHTTPFixture(t)
	service := f.client("service", "application")
	const first, second = "?i=0b0e8a52-6a3f-4d0c-9d55-0c8c6f1f0001", "?i=0b0e8a52-6a3f-4d0c-9d55-0c8c6f1f0002"
	f.must(f.post(service, 0, "1/pump/commands/valve"+first, "open"))
	f.must(f.post(service, 1, "1/pump/commands/valve"+first, "open"))
	f.must(f.post(service, 1, "1/pump/commands/valve"+second, "close"))

	device := brokertest.Paho(t, f.BrokerAddress("b"), f.Certificate(pki.Identity{Tenant: "1", Name: "pump", Role: "device"}), "pump")
	received := make(chan string, 8)
	device.AddOnPublishReceived(func(got paho.PublishReceived) (bool, error) {
		received <- string(got.Packet.Payload)
		return true, nil
	})
	_, err := device.Subscribe(t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: "1/pump/commands/#", QoS: 1}}})
	f.must(err)
	for _, want := range []string{"open", "close"} {
		select {
		case got := <-received:
			if got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		case <-time.After(waitLimit):
			t.Fatalf("%q has not come", want)
		}
	}
}

func TestLongTheHTTPPagesExampleStoresOneMessage(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/http.md")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.NewReplacer("127.0.0.1:8480", brokertest.FreeAddress(t), "\r\n", "\n").Replace(string(page))
	blocks := regexp.MustCompile("(?ms)^```\\w+\n(.*?)^```$").FindAllStringSubmatch(text, 2)
	overlay, script := blocks[0][1], blocks[1][1]
	f := newFixture(t, overlay)
	f.StartWorkers("1")

	again := script[strings.Index(script, "curl "):]
	output, err := f.Shell(script + again).CombinedOutput()
	if err != nil || strings.Count(string(output), `{"routed":true}`) != 2 {
		t.Fatalf("the example, which needs curl: %v\n%s", err, output)
	}
	stored := f.readWhenDrained()
	want := history.Identity{Tenant: "1", ID: "1001", Topic: "1/meter/telemetry"}
	if len(stored.Messages) != 1 || stored.Messages[0].Identity != want || len(stored.Failed) > 0 {
		t.Errorf("got %+v", stored)
	}
}

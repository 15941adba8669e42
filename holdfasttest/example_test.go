package holdfasttest_test

import (
	"context"
	"os"
	"os/exec"
	"testing"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/holdfasttest"
)

// Each example is the body of a test, and t stands for that test's parameter.
var t *testing.T

func Example() {
	site := holdfasttest.Start(t)
	device := site.Device(t, "1", "pump")

	_, err := device.Publish(t.Context(), client.Message{Topic: device.Topic("flow"), Body: map[string]int{"litres": 12}})
	if err != nil {
		t.Fatal(err)
	}

	var reading struct {
		Litres int `json:"litres"`
	}
	if err := site.WaitMessages(t, 1)[0].Decode(&reading); err != nil || reading.Litres != 12 {
		t.Errorf("got %+v and %v", reading, err)
	}
}

func ExampleWithConfig() {
	site := holdfasttest.Start(t, holdfasttest.WithConfig(`
brokers:
  b: null
limits: {max_packet_size: 4KiB}
`))
	if urls := site.URLs(); len(urls) != 1 {
		t.Errorf("the brokers are %q", urls)
	}
}

func ExampleSite_Databases() {
	site := holdfasttest.Start(t, holdfasttest.WithMongoDB(os.Getenv("MONGODB_URL")))
	source, state := site.Databases(t)
	t.Logf("give processor.Options %s as Source, and %s as State", source.Name(), state.Name())
}

func ExampleSite_Application() {
	site := holdfasttest.Start(t)
	deliveries := make(chan client.Delivery, 1)
	site.Application(t, "1", "dashboard", func(o *client.Options) {
		o.Subscriptions = []client.Subscription{{Filter: "1/+/telemetry/#"}}
		o.Handler = func(_ context.Context, d client.Delivery) error {
			deliveries <- d
			return nil
		}
	})

	device := site.Device(t, "1", "pump")
	if _, err := device.Publish(t.Context(), client.Message{Topic: device.Topic()}); err != nil {
		t.Fatal(err)
	}
	t.Log((<-deliveries).Topic)
}

func ExampleSite_Certificate() {
	site := holdfasttest.Start(t)
	plug := site.Certificate(t, "1", "plug", "stock")

	program := exec.CommandContext(t.Context(), "mosquitto_pub", "-L", site.URLs()[0]+"/tele/plug/STATE", "-q", "1", "-m", "ON",
		"--cafile", plug.CAFile, "--cert", plug.CertFile, "--key", plug.KeyFile)
	if output, err := program.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	site.WaitMessages(t, 1)
}

func ExampleSite_StopBroker() {
	site := holdfasttest.Start(t)
	device := site.Device(t, "1", "pump")

	site.StopBroker(t, "a")
	if _, err := device.Publish(t.Context(), client.Message{Topic: device.Topic()}); err != nil {
		t.Fatal(err)
	}
	if stored := site.WaitMessages(t, 1); stored[0].Broker != "b" {
		t.Errorf("it came through broker %s", stored[0].Broker)
	}
	site.StartBroker(t, "a")
}
